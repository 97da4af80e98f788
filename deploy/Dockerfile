# Build from the project's root: docker build -f deploy/Dockerfile -t senonode .
FROM python:3.11-slim-bookworm AS build
COPY pyproject.toml README.md LICENSE /source/
COPY algorithms /source/algorithms
COPY node /source/node
RUN python -m venv /opt/senonode && /opt/senonode/bin/pip install --no-cache-dir /source

FROM python:3.11-slim-bookworm
RUN useradd --system --uid 10001 --home-dir /var/lib/senonode senonode \
    && install -d -o senonode -m 700 /var/lib/senonode
COPY --from=build /opt/senonode /opt/senonode
ENV PATH=/opt/senonode/bin:$PATH SENONODE_DATA_DIR=/var/lib/senonode
USER 10001
VOLUME /var/lib/senonode
EXPOSE 11112
ENTRYPOINT ["senonode"]
CMD ["serve"]
