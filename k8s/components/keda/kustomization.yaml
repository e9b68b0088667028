# Scales the workers on the group's lag. Needs KEDA, and SAGA_APP_NAME in saga-settings.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - scaling.yaml

patches:
  # Or every apply would undo the scaling.
  - target: {kind: StatefulSet, name: saga-worker}
    patch: '[{"op": "remove", "path": "/spec/replicas"}]'

replacements:
  # A worker beyond the number of homes would have nothing to do.
  - source: {kind: ConfigMap, name: saga-settings, fieldPath: data.HOMES}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.maxReplicaCount]
  - source: {kind: ConfigMap, name: saga-settings, fieldPath: data.SAGA_APP_NAME}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.consumerGroup]
