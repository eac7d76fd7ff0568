// Package server puts the other packages together over one data folder, and
// serves them over HTTP. It is thin: it authenticates, and turns refusals into
// problems.
package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/renameio/v2"
	"github.com/labstack/echo/v4"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/bundle"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/embed"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/index"
	"github.com/dossier/dossier/index/qdrant"
	"github.com/dossier/dossier/ingest"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/migrate"
	"github.com/dossier/dossier/retrieve"
)

// AdminKeyFile is where, in the data folder, the first start leaves its key.
const AdminKeyFile = "admin.key"

// Config holds a Server's settings. Its tags make the CLI's flags.
// The zero value works.
type Config struct {
	Models ModelConfig   `embed:"" group:"Models"`
	Access AccessConfig  `embed:"" group:"Access"`
	Qdrant qdrant.Config `embed:"" group:"Qdrant"`

	TrustClock bool `help:"Start even if the clock says that the ledger was last used over a year ago."`

	Postgres string               `kong:"-"` // the URL of a shared ledger; every command has the flag
	Log      *slog.Logger         `kong:"-"`
	Progress io.Writer            `kong:"-"` // for downloads
	Clock    func() time.Time     `kong:"-"`
	Uptime   func() time.Duration `kong:"-"` // see ledger.Options
	Index    index.Options        `kong:"-"`

	// OpenModel and OpenReranker replace the ways of loading models, to share
	// one or to inject faults.
	OpenModel    func(context.Context, corpus.Model) (embed.Embedder, error) `kong:"-"`
	OpenReranker func(context.Context) (retrieve.Reranker, error)            `kong:"-"`
}

// A Server is an open data folder, and the API over it.
type Server struct {
	Ledger    *ledger.Ledger
	Bundles   *bundle.Set
	Writer    *ingest.Writer
	Retriever *retrieve.Retriever
	Auditor   *audit.Auditor

	dir     string
	config  Config
	log     *slog.Logger
	echo    *echo.Echo
	api     huma.API
	closers []func() error // run last first

	gate     *gate
	monitor  *monitor
	served   served
	census   census
	migrator *migrate.Migrator

	closeOnce sync.Once
}

// Open opens the data folder dir, creating it if need be.
func Open(ctx context.Context, dir string, c Config) (_ *Server, err error) {
	s := &Server{dir: dir, config: c, served: served{counts: map[origin]Served{}}, log: cmp.Or(c.Log, slog.New(slog.DiscardHandler))}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if _, err := IsDataFolder(dir); err != nil {
		return nil, err
	}
	if s.Ledger, err = ledger.Open(dir, ledger.Options{Postgres: c.Postgres, Clock: c.Clock, Uptime: c.Uptime, Log: s.log}); err != nil {
		return nil, err
	}
	s.onClose(s.Ledger.Close)
	if err := checkOwner(dir); err != nil {
		return nil, err
	}
	if err := s.Ledger.Resume(c.TrustClock); err != nil {
		return nil, err
	}
	if err := s.bootstrap(ctx); err != nil {
		return nil, err
	}
	store, err := s.openQdrant()
	if err != nil {
		return nil, err
	}
	s.Bundles, err = bundle.Open(ctx, filepath.Join(dir, "index"), s.Ledger, bundle.Options{Recipe: c.Models.Recipe(), Open: s.openModel, Index: c.Index, Qdrant: store, Log: s.log})
	if err != nil {
		return nil, err
	}
	s.onClose(s.Bundles.Close)
	s.Writer = &ingest.Writer{Ledger: s.Ledger, Bundles: s.Bundles}
	s.Retriever = &retrieve.Retriever{Ledger: s.Ledger, Bundles: s.Bundles, Reranker: s.lazyReranker()}
	s.migrator = &migrate.Migrator{Ledger: s.Ledger, Bundles: s.Bundles, Retriever: s.Retriever}
	if s.Auditor, err = audit.Open(dir, s.Retriever, s.log); err != nil {
		return nil, err
	}
	s.onClose(s.Auditor.Close)

	if err := s.openGate(); err != nil {
		return nil, err
	}
	if err := s.checkDevice(ctx); err != nil {
		return nil, err
	}
	if err := s.openMonitor(ctx); err != nil {
		return nil, err
	}
	s.mount()
	return s, nil
}

// mount makes the API, with every route.
func (s *Server) mount() {
	s.newAPI()
	s.mountContext()
	s.mountDocuments()
	s.mountFiles()
	s.mountSources()
	s.mountPrincipals()
	s.mountKeys()
	s.mountInspection()
	s.mountAudit()
	s.mountCustody()
	s.mountMigrations()
	s.mountStatus()
	s.mountNodes()
	s.mountMetrics()
	s.mountMCP()
	s.mountConsole()
}

// bootstrap makes the first key, in the folder of the node that comes first.
func (s *Server) bootstrap(ctx context.Context) error {
	claim, err := s.Ledger.Lock(ctx, "first key")
	if err != nil {
		return err
	}
	defer claim.Release()
	return identity.Bootstrap(s.Ledger, saveAdminKey(s.dir))
}

// openQdrant returns the store that the config names, or nil if it names none.
func (s *Server) openQdrant() (*qdrant.Store, error) {
	if s.config.Qdrant.URL == "" {
		return nil, nil
	}
	store, err := qdrant.Open(s.config.Qdrant, s.Ledger, s.log)
	if err == nil {
		s.onClose(store.Close)
	}
	return store, err
}

// saveAdminKey returns the function that keeps the admin key of the data folder dir.
func saveAdminKey(dir string) func(key string) error {
	return func(key string) error { return leaveFile(dir, AdminKeyFile, []byte(key+"\n")) }
}

// leaveFile puts a file in the data folder dir, for its owner's eyes.
func leaveFile(dir, name string, content []byte) error {
	return renameio.WriteFile(filepath.Join(dir, name), content, 0o600, renameio.WithTempDir(dir))
}

// Ready returns once the live bundle's index has caught up with the ledger.
func (s *Server) Ready(ctx context.Context) error {
	if err := s.Bundles.Sync(); err != nil {
		return err
	}
	for {
		live, now := s.Bundles.Live()
		if err := live.Await(ctx, now.Seq); !errors.Is(err, corpus.IndexBehind) || live.Failure() != nil {
			return err
		}
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.echo.ServeHTTP(w, r) }

func (s *Server) onClose(closer func() error) { s.closers = append(s.closers, closer) }

// Close releases the data folder. No request may be in flight.
func (s *Server) Close() (err error) {
	s.closeOnce.Do(func() {
		for i := len(s.closers) - 1; i >= 0; i-- {
			err = errors.Join(err, s.closers[i]())
		}
	})
	return err
}
