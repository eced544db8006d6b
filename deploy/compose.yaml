# See docs/deploying.md. Secrets go in a file named .env beside this one.
name: reqbot

services:
  reqbot:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    hostname: reqbot-1
    # Reaps the processes that agents leave behind.
    init: true
    restart: unless-stopped
    stop_grace_period: 20s
    env_file: .env
    volumes:
      # The settings, the data folder, the clones and the agents' logins.
      - home:/var/lib/reqbot
    ports:
      - 127.0.0.1:8377:8377
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # The sandbox needs these three. Without them, set `sandbox = false`.
      # - seccomp=unconfined
      # - apparmor=unconfined
      # - systempaths=unconfined
    depends_on:
      redis:
        condition: service_healthy

  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?put REDIS_PASSWORD in deploy/.env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - redis:/data
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12

volumes:
  home:
  redis:
