# Scraping and alerts. Needs the Prometheus Operator, and its namespace labelled saga-access/metrics=true.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - pods.yaml
  - alerts.yaml
