# From the repository's root:
#   docker build -f docker/Dockerfile -t gptape .                  for a GPU
#   docker build -f docker/Dockerfile -t gptape:cpu --target cpu .
#
# Each image's two bases must be the same release of Debian or Ubuntu. The CUDA runtime is linked in, and the driver
# comes from the host, so only building needs NVIDIA's image.
ARG CPU_BASE=debian:12-slim
ARG CUDA_BUILD_BASE=nvidia/cuda:13.0.0-devel-ubuntu24.04
ARG CUDA_BASE=ubuntu:24.04

FROM ${CPU_BASE} AS cpu-build
COPY . /source
RUN sh /source/docker/build.sh -DGPTAPE_CUDA=OFF

FROM ${CUDA_BUILD_BASE} AS cuda-build
COPY . /source
RUN sh /source/docker/build.sh -DGPTAPE_ALL_GPUS=ON -DCMAKE_REQUIRE_FIND_PACKAGE_CUDAToolkit=ON

FROM ${CPU_BASE} AS cpu
COPY --from=cpu-build /result /usr/local
RUN sh /usr/local/share/gptape/install-libraries.sh
USER 10001:10001
EXPOSE 50051
HEALTHCHECK --interval=15s --start-period=30s CMD ["gptape-server", "--probe=127.0.0.1:50051"]
ENTRYPOINT ["gptape-server", "--listen=0.0.0.0:50051"]

FROM ${CUDA_BASE} AS cuda
COPY --from=cuda-build /result /usr/local
RUN sh /usr/local/share/gptape/install-libraries.sh
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
EXPOSE 50051
HEALTHCHECK --interval=15s --start-period=30s CMD ["gptape-server", "--probe=127.0.0.1:50051"]
# Without --device, a container that was given no GPU would quietly run on the CPU.
ENTRYPOINT ["gptape-server", "--listen=0.0.0.0:50051", "--device=cuda"]
