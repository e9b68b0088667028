# One app: its workers, mirror and console, and the Job that provisions each release.
# An overlay gives the image and the settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - worker.yaml
  - mirror.yaml
  - console.yaml
  - provision.yaml
  - network.yaml

labels:
  - pairs:
      app.kubernetes.io/name: saga
    includeSelectors: true

configMapGenerator:
  - name: saga-settings
    literals:
      - APP=processor.examples.fulfilment:app
      # The most workers that can ever share the app. Fixed by the first release.
      - HOMES=12

patches:
  - path: pod.yaml
    target:
      kind: StatefulSet|Deployment|Job
