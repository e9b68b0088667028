apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: saga-worker
spec:
  scaleTargetRef:
    kind: StatefulSet
    name: saga-worker
  # Never none: a timeout falls due with no lag to show for it.
  minReplicaCount: 1
  maxReplicaCount: 1
  advanced:
    horizontalPodAutoscalerConfig:
      # A home that moves is restored, and adds to the lag meanwhile. So one change settles before the next.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 60
          policies:
            - {type: Percent, value: 100, periodSeconds: 300}
        scaleDown:
          stabilizationWindowSeconds: 1800
          policies:
            - {type: Pods, value: 1, periodSeconds: 600}
  triggers:
    # With no `topic`, KEDA sums the lag of all for which the group has offsets: the inputs and the inbox.
    - type: kafka
      metadata:
        bootstrapServersFromEnv: SAGA_KAFKA_BOOTSTRAP
        consumerGroup: from-the-settings
        lagThreshold: "50000"
      authenticationRef:
        name: saga-kafka
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: saga-kafka
spec:
  secretTargetRef:
    - {parameter: tls, name: saga-keda-secrets, key: tls}
    - {parameter: sasl, name: saga-keda-secrets, key: sasl}
    - {parameter: username, name: saga-keda-secrets, key: username}
    - {parameter: password, name: saga-keda-secrets, key: password}
