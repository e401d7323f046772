# From the repository root: docker build -f containers/Dockerfile -t morphosphere .
# Debian 12 keeps its Python at 3.11.2, with security fixes only.
ARG BASE=debian:bookworm-20250520-slim@sha256:90522eeb7e5923ee2b871c639059537b30521272f10ca86fdbbbb2b75a8c40cd
FROM ${BASE}

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3.11-venv \
    && rm -rf /var/lib/apt/lists/*

# A page or folder with torch's CPU build, which PyPI lacks.
ARG TORCH_WHEELS=https://download.pytorch.org/whl/cpu/torch/
COPY containers/requirements.txt /opt/morphosphere/
# The optional secret holds certificates, for sites whose proxy signs its own.
RUN --mount=type=secret,id=ca,target=/etc/ssl/certs/ca-certificates.crt \
    python3.11 -m venv /opt/morphosphere \
    && /opt/morphosphere/bin/pip install --no-cache-dir --cert /etc/ssl/certs/ca-certificates.crt \
        --require-hashes --only-binary :all: --find-links "${TORCH_WHEELS}" \
        --requirement /opt/morphosphere/requirements.txt

COPY . /opt/source
RUN /opt/morphosphere/bin/pip install --no-cache-dir --no-index --no-build-isolation /opt/source \
    && /opt/morphosphere/bin/python /opt/source/containers/compile_kernels.py \
    && install /opt/source/containers/launch.sh /opt/morphosphere/bin/morphosphere \
    && rm -rf /opt/source /root/.cache /root/.config /tmp/*

ENV PATH=/opt/morphosphere/bin:$PATH LANG=C.UTF-8
ENTRYPOINT ["morphosphere"]
