# From the top of the checkout:  docker build -f configs/docker/Dockerfile -t picket .

FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /picket \
    -ldflags "-s -w -X github.com/picket-ha/picket/internal/version.release=$VERSION" ./cmd/picket

# Alpine has a shell for scripts, wget for health checks, and CAs for webhooks.
FROM alpine:3
RUN adduser -D -H -u 10001 picket && install -d -o picket -g picket -m 700 /data
COPY --from=build /picket /usr/local/bin/picket
USER 10001:10001
# The default of "dir".
WORKDIR /data
VOLUME /data
EXPOSE 6379 26379
ENTRYPOINT ["picket"]
CMD ["server"]
