# From the checkout's root: docker build -f deploy/image/Dockerfile -t opkiln .
FROM mambaorg/micromamba:2-debian12 AS build
USER root
COPY . /source
RUN /source/dev install /opt/opkiln

FROM debian:12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/opkiln /opt/opkiln
# A fresh volume takes this folder's owner.
RUN install -d -o 65532 -g 65532 /var/lib/opkiln
ENV PATH=/opt/opkiln/bin:$PATH
USER 65532:65532
EXPOSE 7433 9433
CMD ["opkiln-server", "--cache-dir", "/var/lib/opkiln/cache"]
