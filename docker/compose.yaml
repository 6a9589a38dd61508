# docker compose -f docker/compose.yaml up --build
name: gptape
services:
  gptape:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: cuda
    # The port is published to this machine alone. To open it further, replace --insecure with TLS and a token.
    command: ["--insecure"]
    ports:
      - "127.0.0.1:50051:50051"
    restart: unless-stopped
    stop_grace_period: 35s
    read_only: true
    cap_drop: [ALL]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
