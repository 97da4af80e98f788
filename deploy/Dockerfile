# Build from the project's root: docker build -f deploy/Dockerfile -t senonode .
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
COPY pyproject.toml README.md LICENSE /source/
COPY algorithms /source/algorithms
COPY node /source/node
RUN python3 -m venv /opt/senonode && /opt/senonode/bin/pip install --no-cache-dir /source

FROM python
RUN useradd --uid 10001 --home-dir /var/lib/senonode --no-create-home senonode \
    && install -d -o senonode -g senonode -m 700 /var/lib/senonode
COPY --from=build /opt/senonode /opt/senonode
ENV PATH=/opt/senonode/bin:/usr/bin:/bin SENONODE_DATA_DIR=/var/lib/senonode
USER 10001
VOLUME /var/lib/senonode
EXPOSE 11112
ENTRYPOINT ["senonode"]
CMD ["serve"]
