# From the project's root: docker build -f deploy/Dockerfile --target cpu -t kiln:cpu .
# The other target is cuda.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS toolchain
WORKDIR /src
COPY deploy/install-packages deploy/packages deploy/
RUN deploy/install-packages build deb

FROM toolchain AS build-cpu
COPY . .
RUN deploy/build build -DKILN_CUDA=OFF -DKILN_TESTS=OFF package

# Kiln links nothing of CUDA's, so it needs only the compiler here, and only the driver later.
FROM toolchain AS build-cuda
COPY .ci/requirements-cuda.txt .ci/
RUN deploy/install-packages nvcc \
    && python3 -m venv /opt/nvcc \
    && /opt/nvcc/bin/pip install --no-cache-dir -r .ci/requirements-cuda.txt
COPY . .
ARG CUDA_ARCHITECTURES="75;80;90"
RUN deploy/build build -DKILN_CUDA=ON -DKILN_TESTS=OFF \
    "-DKILN_NVCC=$(echo /opt/nvcc/lib/*/site-packages/nvidia/*/bin/nvcc)" \
    "-DKILN_CUDA_ARCHITECTURES=${CUDA_ARCHITECTURES}" package

FROM ${BASE} AS runtime
# For text in any script.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin kiln \
    && install -d -o kiln -g kiln /var/lib/kiln
ENV KILN_LISTEN=:8080 KILN_DATA_DIR=/var/lib/kiln XDG_CACHE_HOME=/tmp
VOLUME /var/lib/kiln
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["kiln", "health"]
ENTRYPOINT ["kiln"]
CMD ["serve"]

FROM runtime AS cuda
COPY --from=build-cuda /src/build/kiln_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/kiln_*.deb \
    && rm -rf /tmp/kiln_*.deb /var/lib/apt/lists/*
# NVIDIA's container toolkit mounts the driver. Without a GPU, fail rather than use the CPU.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility KILN_DEVICES=cuda CUDA_CACHE_PATH=/tmp/cuda
USER 10001:10001

FROM runtime AS cpu
COPY --from=build-cpu /src/build/kiln_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/kiln_*.deb \
    && rm -rf /tmp/kiln_*.deb /var/lib/apt/lists/*
USER 10001:10001
