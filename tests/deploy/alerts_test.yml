rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 5s

# In each test, the run `bad` has the fault and the run `good` does not.
tests:
  - interval: 5s
    input_series:
      - {series: 'fadebed_run_active{run="bad"}', values: 1x60}
      - {series: 'fadebed_progress_timestamp_seconds{run="bad"}', values: 10x60}
      - {series: 'fadebed_round_wall_seconds{run="bad"}', values: 2x60}
      - {series: 'fadebed_run_active{run="good"}', values: 1x60}
      - {series: 'fadebed_progress_timestamp_seconds{run="good"}', values: 10x60}
      - {series: 'fadebed_round_wall_seconds{run="good"}', values: 100x60}
      - {series: 'fadebed_run_active{run="ended"}', values: 0x60}
      - {series: 'fadebed_progress_timestamp_seconds{run="ended"}', values: 10x60}
    alert_rule_test:
      - {eval_time: 2m, alertname: RunStalled}
      - eval_time: 3m
        alertname: RunStalled
        exp_alerts:
          - exp_labels: {run: bad, severity: critical}
            exp_annotations: {summary: "No round of bad has ended for two minutes, and five times its longest round."}

  - interval: 5s
    input_series:
      - {series: 'fadebed_clients_lost_total{run="bad"}', values: 0x5 1x40}
      - {series: 'fadebed_clients_lost_total{run="good"}', values: 0x45}
      - {series: 'fadebed_updates_rejected_total{run="bad", reason="shape"}', values: 0x5 2x40}
      - {series: 'fadebed_updates_rejected_total{run="good", reason="shape"}', values: 0x45}
    alert_rule_test:
      - eval_time: 40s
        alertname: ClientLost
        exp_alerts:
          - exp_labels: {run: bad, severity: warning}
            exp_annotations: {summary: bad has dropped a client in the last minute.}
      - eval_time: 40s
        alertname: UpdatesRejected
        exp_alerts:
          - exp_labels: {run: bad, reason: shape, severity: warning}
            exp_annotations: {summary: bad has rejected an update (shape) in the last minute.}
      - {eval_time: 3m, alertname: ClientLost}
      - {eval_time: 3m, alertname: UpdatesRejected}

  - interval: 5s
    input_series:
      - {series: 'fadebed_held_seconds_total{run="bad", cause="training"}', values: 0+0.2x30}
      - {series: 'fadebed_held_seconds_total{run="good", cause="training"}', values: 0+0.01x30}
      - {series: 'fadebed_lag_seconds_bucket{run="good", le="0.005"}', values: 0+100x30}
      - {series: 'fadebed_lag_seconds_bucket{run="good", le="+Inf"}', values: 0+100x30}
      - {series: 'fadebed_lag_seconds_bucket{run="late", le="0.02"}', values: 0+50x30}
      - {series: 'fadebed_lag_seconds_bucket{run="late", le="0.05"}', values: 0+100x30}
      - {series: 'fadebed_lag_seconds_bucket{run="late", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - eval_time: 2m
        alertname: ClockFallingBehind
        exp_alerts:
          - exp_labels: {run: bad, severity: warning}
            exp_annotations: {summary: "The clock of bad holds for over 1% of the time, or lags by over 20 ms at p99."}
          - exp_labels: {run: late, severity: warning}
            exp_annotations: {summary: "The clock of late holds for over 1% of the time, or lags by over 20 ms at p99."}
