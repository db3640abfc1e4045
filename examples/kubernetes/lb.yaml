# Push the image of ../docker/Dockerfile to your registry, name it below, then:  kubectl apply -f .
apiVersion: v1
kind: ConfigMap
metadata:
  name: lb
data:
  lb.toml: |
    [[listener]]
    address = ":8080"
    pool = "web"

    # A headless Service resolves to its pods, and each becomes a backend.
    [pool.web]
    backends = ["web:3000"]
    check = { path = "/health" }
    dns = { refresh = "2s" }

    # The kubelet gets lb's health, and nothing else, on this port.
    [health]
    address = "0.0.0.0:8088"

    # A stopping pod still gets clients until every node has heard of its stop.
    [health.readiness]
    stop_delay = "5s"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lb
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: lb }
  template:
    metadata:
      labels: { app: lb }
    spec:
      # Longer than stop_delay and the pool's drain timeout together.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: lb }
      containers:
        - name: lb
          image: registry.example.com/lb:latest
          args: [run, --watch, -f, /etc/lb/lb.toml]
          ports:
            - { name: http, containerPort: 8080 }
            - { name: health, containerPort: 8088 }
          livenessProbe:
            httpGet: { port: health, path: "/health?live" }
          readinessProbe:
            httpGet: { port: health, path: "/health?ready" }
            periodSeconds: 2
          resources:
            requests: { cpu: 250m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: config, mountPath: /etc/lb, readOnly: true }
            - { name: run, mountPath: /run/lb }
      volumes:
        - { name: config, configMap: { name: lb } }
        - { name: run, emptyDir: { medium: Memory } }
---
apiVersion: v1
kind: Service
metadata:
  name: lb
spec:
  type: LoadBalancer
  # Keeps the client's address, which rate limits and hashing use.
  externalTrafficPolicy: Local
  selector: { app: lb }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lb
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: lb }
