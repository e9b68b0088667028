# Copies state and history to PostgreSQL. Sagas never wait for it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: saga-mirror
  labels:
    app.kubernetes.io/component: mirror
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/component: mirror
  template:
    metadata:
      labels:
        app.kubernetes.io/component: mirror
    spec:
      terminationGracePeriodSeconds: 20
      containers:
        - name: saga
          image: saga-processor
          args: [mirror, $(APP)]
          envFrom:
            - configMapRef:
                name: saga-settings
            - secretRef:
                name: saga-secrets
            - secretRef:
                name: saga-mirror-secrets
                optional: true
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
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
