# This file has not been built or run. Its build step is `make install`, which has.
#
#   docker build -f deploy/Dockerfile -t dossier .
FROM golang:1.26-bookworm AS build
# pip fetches ONNX Runtime.
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make install DESTDIR=/out VERSION=$VERSION

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl && rm -rf /var/lib/apt/lists/* \
	&& useradd --system --uid 10001 dossier && install -d -o dossier -m 700 /data /cache
COPY --from=build /out/ /
USER dossier
# The first start downloads the model into /cache. The server listens beyond
# loopback, so it needs --tls-cert and --tls-key, or --plain-http.
ENV DOSSIER_DATA=/data DOSSIER_CACHE=/cache DOSSIER_LISTEN=:7700
VOLUME /data /cache
EXPOSE 7700
ENTRYPOINT ["dossier"]
CMD ["serve"]
