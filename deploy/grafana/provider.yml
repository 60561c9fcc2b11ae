apiVersion: 1
providers:
  - name: fadebed
    type: file
    options: {path: /etc/grafana/dashboards}
