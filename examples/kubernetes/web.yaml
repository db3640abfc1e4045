# Without a cluster IP the name resolves to the ready pods, so that lb checks and balances each one.
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  clusterIP: None
  selector: { app: web }
  ports:
    - { name: http, port: 3000 }
---
# Stands for your servers.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  # DNS answers are cached for up to 30 s, so an old pod stays until lb knows of the new one.
  minReadySeconds: 35
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: node:22-alpine
          command:
            - node
            - -e
            - |
              const server = http.createServer((_, reply) => reply.end("Hello from " + os.hostname() + "\n"));
              server.listen(3000);
              process.on("SIGTERM", () => server.close());
          readinessProbe:
            httpGet: { port: 3000, path: /health }
