# Runs on every release, in any order with the rollout: a pod that starts before it has finished tries again.
# A Job cannot be changed, so delete the last one before you apply. The annotations have Argo CD and Flux do that.
apiVersion: batch/v1
kind: Job
metadata:
  name: saga-provision
  labels:
    app.kubernetes.io/component: provision
  annotations:
    argocd.argoproj.io/sync-options: Force=true,Replace=true
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  backoffLimit: 6
  template:
    metadata:
      labels:
        app.kubernetes.io/component: provision
    spec:
      restartPolicy: Never
      containers:
        - name: saga
          image: saga-processor
          args: [provision, $(APP), --partitions, $(HOMES)]
          envFrom:
            - configMapRef:
                name: saga-settings
            - secretRef:
                name: saga-secrets
            - secretRef:
                name: saga-provision-secrets
                optional: true
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}
