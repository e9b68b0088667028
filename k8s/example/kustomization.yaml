# The fulfilment example, against a Kafka with TLS and SCRAM. Copy this folder, and change what it names.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: shipping

resources:
  - namespace.yaml
  - egress.yaml
  - ../base

# Each needs its operator in the cluster.
# components:
#   - ../components/monitoring
#   - ../components/dashboard
#   - ../components/keda

images:
  - name: saga-processor
    newName: registry.example.com/shipping
    newTag: 1.0.0

configMapGenerator:
  - name: saga-settings
    behavior: merge
    literals:
      - APP=processor.examples.fulfilment:app
      - HOMES=12
      - SAGA_APP_NAME=shipping
      - SAGA_KAFKA_BOOTSTRAP=kafka.example.com:9093
      - SAGA_KAFKA_SECURITY_PROTOCOL=SASL_SSL
      - SAGA_KAFKA_SASL_MECHANISM=SCRAM-SHA-512
      - SAGA_REGISTRY_URL=https://schemas.example.com
