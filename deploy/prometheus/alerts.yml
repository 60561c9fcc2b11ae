groups:
  - name: fadebed
    rules:
      - alert: RunStalled
        expr: |
          fadebed_run_active == 1
          and time() - fadebed_progress_timestamp_seconds > 120
          unless time() - fadebed_progress_timestamp_seconds < 5 * max_over_time(fadebed_round_wall_seconds[1h])
        labels: {severity: critical}
        annotations:
          summary: No round of {{ $labels.run }} has ended for two minutes, and five times its longest round.
      - alert: ClientLost
        expr: increase(fadebed_clients_lost_total[1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} has dropped a client in the last minute."
      - alert: UpdatesRejected
        expr: increase(fadebed_updates_rejected_total[1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} has rejected an update ({{ $labels.reason }}) in the last minute."
      - alert: ClockFallingBehind
        expr: |
          sum by (run) (rate(fadebed_held_seconds_total[1m])) > 0.01
          or histogram_quantile(0.99, sum by (run, le) (rate(fadebed_lag_seconds_bucket[1m]))) > 0.02
        for: 15s
        labels: {severity: warning}
        annotations:
          summary: The clock of {{ $labels.run }} holds for over 1% of the time, or lags by over 20 ms at p99.
