# A dashboard for the sidecar of Grafana's Helm chart. It shows what the monitoring component scrapes.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  - name: saga-dashboard
    files: [saga.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
