apiVersion: 1
datasources:
  - name: Prometheus
    uid: fadebed
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData: {timeInterval: 1s}
