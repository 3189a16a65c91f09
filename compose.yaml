# duecall on PostgreSQL. Set POSTGRES_PASSWORD in the environment, or in a .env file beside this one.
services:
  duecall:
    build: .
    environment:
      DUECALL_DATABASE: postgresql://duecall@postgres/duecall
      DUECALL_LOG_FORMAT: json
      # Outside the URL, a password needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      postgres:
        condition: service_healthy
    # Longer than --grace-seconds, so that attempts in flight can end.
    stop_grace_period: 40s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: duecall
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on its socket only.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "duecall"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
