# An image that runs a Drover worker for a shared Temporal server. docker-compose.yml builds it.
FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -ldflags=-s -o /drover .

FROM alpine:3.24.1
# Set this to the owner of the mounted ~/.ssh. ssh reads a key or a config file only if it belongs to the current user.
ARG DROVER_UID=1000
RUN apk add --no-cache ca-certificates openssh-client-default \
    && adduser -D -u "$DROVER_UID" drover \
    && install -d -o drover /home/drover/.cache
COPY --from=build /drover /usr/local/bin/drover
USER drover
ENTRYPOINT ["drover"]
CMD ["worker"]
