# From the repository root: docker build -f containers/Dockerfile -t morphosphere .
ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/source
# The optional secret holds certificates, for sites whose proxy signs its own.
RUN --mount=type=secret,id=ca,target=/etc/ssl/certs/ca-certificates.crt \
    python3 -m venv /opt/morphosphere \
    && /opt/morphosphere/bin/pip install --no-cache-dir \
        --cert /etc/ssl/certs/ca-certificates.crt /opt/source \
    && rm -rf /opt/source

ENV PATH=/opt/morphosphere/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba
ENTRYPOINT ["morphosphere"]
