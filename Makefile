VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS = -X github.com/dossier/dossier/server.Version=$(VERSION)

.PHONY: build run test

build:
	go build -ldflags '$(LDFLAGS)' -o bin/dossier ./cmd/dossier

test:
	go test ./...
