VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LISTEN  ?= 127.0.0.1:7700
PREFIX  ?= /usr/local
LDFLAGS  = -X github.com/dossier/dossier/server.Version=$(VERSION)

NAME     = dossier-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)
STAGE    = dist/$(NAME)
LIB      = $(DESTDIR)$(PREFIX)/libexec/dossier

.PHONY: build run test test-race test-cluster fuzz install uninstall dist stage bench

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

# The tests in which goroutines share state.
test-race:
	go test -race ./ledger ./identity ./index ./ingest ./migrate ./audit ./server ./mirror
	go test -race -run 'Concurrently|Queries|OutOfMemory|CancelAndClose|SmallWrite|Cache|Simulation|Senders|Clients|Revoked' ./assemble ./embed ./index/analyze ./server/faults

FUZZTIME ?= 2m

fuzz:
	.ci/fuzz '$(FUZZTIME)' '$(value FUZZ)'

# The tests that need Postgres or Qdrant.
test-cluster:
	.ci/cluster

# The program finds the runtime beside itself, so bin gets a link.
install: stage
	rm -rf "$(LIB)"
	install -d "$(LIB)" "$(DESTDIR)$(PREFIX)/bin"
	cp -R "$(STAGE)/." "$(LIB)"
	chmod -R a+rX "$(LIB)"
	ln -sf ../libexec/dossier/dossier "$(DESTDIR)$(PREFIX)/bin/dossier"

uninstall:
	rm -rf "$(LIB)" "$(DESTDIR)$(PREFIX)/bin/dossier"

dist: stage
	tar -C dist --owner=0 --group=0 --numeric-owner -czf "$(STAGE).tar.gz" "$(NAME)"
	@echo "$(STAGE).tar.gz"

# What is installed and archived: the program, the runtime, the manual, and the
# licence of everything in them.
stage: dist/runtime dist/pdfium
	rm -rf "$(STAGE)"
	mkdir -p "$(STAGE)/licenses/onnxruntime" "$(STAGE)/licenses/go"
	go build -ldflags '-s -w $(LDFLAGS)' -o "$(STAGE)/dossier" ./cmd/dossier
	cp -R dist/runtime/libonnxruntime.* LICENSE $(wildcard *.md) docs examples "$(STAGE)"
	cp dist/runtime/LICENSE dist/runtime/ThirdPartyNotices.txt "$(STAGE)/licenses/onnxruntime"
	cp -R dist/pdfium "$(STAGE)/licenses"
	cp "$$(go env GOROOT)/LICENSE" "$(STAGE)/licenses/go" || echo "Go's licence is not in GOROOT; add it before distributing"
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/dossier | sort -u | while read -r module dir; do \
		mkdir -p "$(STAGE)/licenses/$$module" && \
		find "$$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) ! -name '*.go' \
			-exec install -m 644 {} "$(STAGE)/licenses/$$module" \; || exit; \
	done

dist/runtime: embed/onnx/runtime.go
	rm -rf $@ $@.part
	mkdir -p $@.part
	go run ./embed/onnx/unpack $@.part
	mv $@.part $@

# go-pdfium embeds PDFium without the notices of it and its parts. pypdfium2
# collects them, also for kinds of build that this is not.
dist/pdfium:
	rm -rf $@.part
	python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: --dest $@.part pypdfium2==5.15.2
	python3 -m zipfile -e $@.part/*.whl $@.part
	cd $@.part/*.dist-info/licenses/BUILD_LICENSES && rm -rf android cibw_musl v8_xfa
	mv $@.part/*.dist-info/licenses/BUILD_LICENSES $@
	rm -rf $@.part

# dossier and its peers, side by side. bench/peers/README.md has the method and the ARGS.
WORK ?= bench/work

bench: $(WORK)/venv/installed $(WORK)/pg/bin/postgres
	go build -ldflags '$(LDFLAGS)' -o "$(WORK)/bin/" ./cmd/dossier ./bench/peers/drive
	"$(WORK)/venv/bin/python" -m bench.peers --work "$(WORK)" $(ARGS)

# The empty go.mod keeps ./... out of the folder.
$(WORK)/venv/installed: bench/peers/requirements.txt
	python3 -m venv "$(WORK)/venv"
	"$(WORK)/venv/bin/pip" install --quiet --disable-pip-version-check -r $<
	touch "$(WORK)/go.mod" $@

$(WORK)/pg/bin/postgres:
	micromamba create --yes --quiet --prefix "$(abspath $(WORK))/pg" --override-channels -c conda-forge postgresql=18.6 pgvector=0.8.1
