# In this directory:  docker compose up --build
# Then try:           curl localhost:8080
#                     docker compose up -d --scale web=5
#                     docker compose exec lb lb status
services:
  lb:
    build:
      context: ../..
      dockerfile: examples/docker/Dockerfile
    ports:
      - "127.0.0.1:8080:8080"
    volumes:
      # The directory, not the file: a mounted file misses edits that an editor saves by renaming.
      - .:/etc/lb:ro
    # Longer than the pool's drain timeout.
    stop_grace_period: 35s

  # Stands for your servers.
  web:
    image: node:22-alpine
    init: true
    deploy:
      replicas: 3
    environment:
      PORT: "3000"
    command:
      - node
      - -e
      - http.createServer((_, reply) => reply.end("Hello from " + os.hostname() + "\n")).listen(process.env.PORT)
