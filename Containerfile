# perftest, nccl-tests, NCCL and Python, for `container` and `transport: {kubernetes: ...}`.
#
#   podman build --build-arg CUDA_IMAGE=nvidia/cuda:12.8.1-devel-ubuntu24.04 --tag tools:1 .
#
# Choose a `devel` image of Ubuntu whose CUDA is no newer than the nodes' driver supports. It brings NCCL.
ARG CUDA_IMAGE
FROM ${CUDA_IMAGE}

ARG PERFTEST=25.04.0-0.84
ARG NCCL_TESTS=v2.16.4

RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        automake ca-certificates git ibverbs-providers ibverbs-utils libibumad-dev libibverbs-dev \
        libopenmpi-dev libpci-dev librdmacm-dev libtool openmpi-bin python3 util-linux \
    && rm -rf /var/lib/apt/lists/*

# Ubuntu's own perftest is built without CUDA, so it cannot measure GPUDirect.
RUN git clone --depth=1 --branch=${PERFTEST} https://github.com/linux-rdma/perftest /tmp/perftest \
    && cd /tmp/perftest \
    && ./autogen.sh \
    && ./configure CUDA_H_PATH=/usr/local/cuda/include/cuda.h LDFLAGS=-L/usr/local/cuda/lib64/stubs \
    && make -j"$(nproc)" install \
    && rm -rf /tmp/perftest

RUN git clone --depth=1 --branch=${NCCL_TESTS} https://github.com/NVIDIA/nccl-tests /opt/nccl-tests \
    && make -C /opt/nccl-tests -j"$(nproc)" MPI=1 MPI_HOME="/usr/lib/$(uname -m)-linux-gnu/openmpi"
