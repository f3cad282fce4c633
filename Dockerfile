FROM debian:12 AS build
WORKDIR /source
COPY . .
RUN apt-get update && ./run package

FROM debian:12-slim
COPY --from=build /source/build/sandgate_*.deb /tmp/
# The package installs the runtime, but only warns if it cannot. An image must not go without.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends /tmp/sandgate_*.deb \
    && sandgate runtime install \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER sandgate
ENV SANDGATE_LISTEN=0.0.0.0:8080
VOLUME ["/var/lib/sandgate", "/etc/sandgate/keys"]
EXPOSE 8080
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8080/healthz"]
ENTRYPOINT ["sandgate"]
CMD ["serve"]
