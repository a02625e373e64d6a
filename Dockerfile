# Drover as a worker of a shared Temporal. docker-compose.yml builds it.
FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -ldflags=-s -o /drover .

FROM alpine:3.24.1
# ssh reads only a key and a config that belong to its user, so this is the owner of the mounted ~/.ssh.
ARG DROVER_UID=1000
RUN apk add --no-cache ca-certificates openssh-client-default \
    && adduser -D -u "$DROVER_UID" drover \
    && install -d -o drover /home/drover/.cache
COPY --from=build /drover /usr/local/bin/drover
USER drover
ENTRYPOINT ["drover"]
CMD ["worker"]
