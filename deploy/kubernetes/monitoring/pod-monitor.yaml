# Has the Prometheus Operator scrape each replica, with an admin key.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: kiln
  labels: {app.kubernetes.io/name: kiln}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kiln}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: {name: kiln, key: metrics-key}
