# From the top of the source tree:  docker build -f examples/docker/Dockerfile -t lb .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/lb ./cmd/lb && mkdir /out/run

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/lb /usr/local/bin/lb
COPY --from=build --chown=65532:65532 /out/run /run/lb
COPY examples/docker/lb.toml /etc/lb/lb.toml
USER 65532:65532
# lb keeps its admin token here, so `docker exec NAME lb status` needs no set-up.
ENV LB_RUNTIME_DIR=/run/lb
EXPOSE 8080 8088
HEALTHCHECK --interval=5s --timeout=3s CMD ["lb", "probe"]
ENTRYPOINT ["lb"]
CMD ["run", "--watch", "-f", "/etc/lb/lb.toml"]
