# Where the pods may connect to. Only you know the ports of your services.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: saga-egress
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: saga
  policyTypes: [Egress]
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53}
        - {port: 9093} # Kafka
        - {port: 443} # The schema registry
        - {port: 5432} # PostgreSQL
