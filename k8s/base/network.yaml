# Nothing reaches the pods but what is named here. The kubelet's probes and `kubectl port-forward` always do.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: saga-metrics
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: saga
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [console]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              saga-access/metrics: "true"
      ports:
        - port: http
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: saga-console
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: console
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              saga-access/console: "true"
      ports:
        - port: http
