# The operators' web pages. The Secret saga-console-secrets holds SAGA_CONSOLE_TOKEN.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: saga-console
  labels:
    app.kubernetes.io/component: console
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: console
  template:
    metadata:
      labels:
        app.kubernetes.io/component: console
    spec:
      terminationGracePeriodSeconds: 20
      containers:
        - name: saga
          image: saga-processor
          args: [console, $(APP)]
          envFrom:
            - configMapRef:
                name: saga-settings
            - secretRef:
                name: saga-secrets
            - secretRef:
                name: saga-console-secrets
                optional: false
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
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 512Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: saga-console
  labels:
    app.kubernetes.io/component: console
spec:
  selector:
    app.kubernetes.io/component: console
  ports:
    - name: http
      port: 8080
      targetPort: http
