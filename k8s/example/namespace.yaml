apiVersion: v1
kind: Namespace
metadata:
  name: shipping
  labels:
    pod-security.kubernetes.io/enforce: restricted
    # `enforce` refuses pods only. This reports the StatefulSet, Deployment or Job that would make them.
    pod-security.kubernetes.io/warn: restricted
