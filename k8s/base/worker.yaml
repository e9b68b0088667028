# /healthz fails only if the worker's loop is stuck. A restore or an outage shows in /readyz, and restarts nothing.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: saga-worker
  labels:
    app.kubernetes.io/component: worker
spec:
  replicas: 2
  serviceName: saga-worker
  podManagementPolicy: Parallel
  # A volume is a copy of the changelog, and one that is left behind would keep data that has been erased since.
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Delete
    whenScaled: Delete
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
    spec:
      terminationGracePeriodSeconds: 20
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: worker
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: worker
      containers:
        - name: saga
          image: saga-processor
          args: [run, $(APP)]
          envFrom:
            - configMapRef:
                name: saga-settings
            - secretRef:
                name: saga-secrets
            - secretRef:
                name: saga-worker-secrets
                optional: true
          env:
            # The static group member and the transactional id: a pod that comes back has the same homes.
            - name: SAGA_WORKER_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            # How long its homes wait for it, before the others take them.
            - name: SAGA_KAFKA_SESSION_TIMEOUT_MS
              value: "30000"
            # RocksDB's part of the memory limit below. Raise the two together.
            - name: SAGA_STATE_MEMORY_MB
              value: "128"
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 3
          # A worker uses about one core at full speed. A CPU limit would only stall its transactions.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          volumeMounts:
            - name: state
              mountPath: /var/lib/saga
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
---
apiVersion: v1
kind: Service
metadata:
  name: saga-worker
  labels:
    app.kubernetes.io/component: worker
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/component: worker
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: saga-worker
spec:
  maxUnavailable: 1
  # While Kafka is away no worker is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
