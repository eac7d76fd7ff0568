VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LISTEN  ?= 127.0.0.1:7700
LDFLAGS  = -X github.com/dossier/dossier/server.Version=$(VERSION)

.PHONY: build run test

build:
	go build -ldflags '$(LDFLAGS)' -o bin/dossier ./cmd/dossier

# Loads the example handbook into ./data, and serves it.
run: build
	bin/dossier ingest examples/handbook --source handbook --allow everyone
	@printf '\nTry this in another terminal:\n\n  curl %s/context -H "Authorization: Bearer $$(cat %s/data/admin.key)" -d %s\n\n' \
		'$(LISTEN)' '$(CURDIR)' "'{\"query\": \"how long is parental leave?\", \"budget\": 300}'"
	bin/dossier serve --listen $(LISTEN)

test:
	go test ./...
	go test -tags purego ./index/vec
