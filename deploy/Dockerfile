# One image for the sidecar, the server and crashctl, from the packages that deploy/package makes:
#
#   deploy/package
#   docker build -t registry.example.com/epitaph:0.1.0 -f deploy/Dockerfile build/packages
FROM debian:12-slim

RUN --mount=type=bind,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /packages/*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 -m 0700 /var/lib/epitaph \
    && install -d -o 65532 -g 65532 /run/epitaph

USER 65532:65532
ENV EPITAPH_DIR=/var/lib/epitaph
CMD ["epitaph", "serve", "--socket", "/run/epitaph/socket"]
