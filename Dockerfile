FROM golang:1.26.8-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w -X feeder/internal/buildinfo.version=$VERSION" -o /out/ ./cmd/...

# Alpine has the authorities' certificates, and wget for health checks.
FROM alpine:3.22.2
RUN adduser -D -u 10001 -h /var/lib/feeder feeder
COPY --from=build /out/ /usr/local/bin/
USER 10001
WORKDIR /var/lib/feeder
CMD ["feeder", "--help"]
