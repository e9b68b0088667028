apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: saga
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: saga
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [worker, mirror]}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 30s
      relabelings:
        # The jobs saga-worker and saga-mirror, which the alerts and the dashboard name.
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: saga-$1
