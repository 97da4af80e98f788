# A trial site on one machine: Orthanc as the PACS, a node, a worker and PostgreSQL.
#   POSTGRES_PASSWORD=... ORTHANC_PASSWORD=... docker compose -f deploy/compose.yaml up
# Use letters and digits in the passwords. Send images to ORTHANC@127.0.0.1:4242, and open
# Orthanc at http://127.0.0.1:8042 as admin.
x-senonode: &senonode
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    SENONODE_DATABASE_URL: postgresql://senonode:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}@postgres/senonode
    SENONODE_HOST: 0.0.0.0
    SENONODE_PACS: ORTHANC@orthanc:4242
    SENONODE_SENDERS: '[{"ae_title": "ORTHANC", "address": "172.30.11.10"}]'
  volumes:
    - senonode:/var/lib/senonode
  depends_on:
    postgres:
      condition: service_healthy
  read_only: true
  tmpfs: /tmp
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  stop_grace_period: 60s

services:
  senonode:
    <<: *senonode
    command: serve

  worker:
    <<: *senonode
    command: worker

  orthanc:
    image: orthancteam/orthanc
    environment:
      ORTHANC__DICOM_MODALITIES: '{"senonode": ["SENONODE", "senonode", 11112]}'
      ORTHANC__LUA_SCRIPTS: '["/etc/orthanc/route.lua"]'
      ORTHANC__REGISTERED_USERS: '{"admin": "${ORTHANC_PASSWORD:?set ORTHANC_PASSWORD}"}'
      TCP_NODELAY: "1"
    ports:
      - 127.0.0.1:4242:4242
      - 127.0.0.1:8042:8042
    volumes:
      - ./orthanc-route.lua:/etc/orthanc/route.lua:ro
      - orthanc:/var/lib/orthanc/db
    networks:
      default:
        ipv4_address: 172.30.11.10
    restart: unless-stopped

  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: senonode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready -U senonode
      interval: 5s
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.11.0/24

volumes:
  orthanc:
  postgres:
  senonode:
