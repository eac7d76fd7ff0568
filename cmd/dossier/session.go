package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dossier/dossier/client"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/server"
)

// A session is what every command shares: the way to a server, and the output.
type session struct {
	Data     string `default:"data" help:"The data folder, where dossier keeps its own files. A new one must be empty." placeholder:"DIR"`
	Postgres string `help:"Keep the ledger in this Postgres database, which other nodes may share." placeholder:"URL"`
	URL      string `help:"Call this server instead of opening a data folder." placeholder:"URL"`
	Key      string `help:"The key to call with. The data folder's admin key unless given." placeholder:"KEY"`
	JSON     bool   `help:"Print JSON, and log in it."`

	out, err io.Writer
	config   server.Config // for a server in this process
	create   bool          // whether the command may start a new data folder
	client   *client.Client
	opened   *server.Server

	modelFlags []string // those of serve that the command line has, which another server would not heed
}

// call calls a route, such as "POST /context".
func (s *session) call(ctx context.Context, route string, in, out any) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	method, path, _ := strings.Cut(route, " ")
	return c.Call(ctx, method, path, in, out)
}

// connect returns a client of the server named by --url, or of the one that has
// the data folder open, or else of one that it opens in this process.
func (s *session) connect(ctx context.Context) (_ *client.Client, err error) {
	switch {
	case s.client != nil:
	case s.URL != "" && !strings.HasPrefix(s.URL, "http://") && !strings.HasPrefix(s.URL, "https://"):
		err = fmt.Errorf("--url %q must start with http:// or https://", s.URL)
	case s.URL != "" && s.Key == "":
		err = errors.New("--url needs a key: give --key, or set DOSSIER_KEY")
	case s.URL != "":
		s.client = &client.Client{URL: s.URL, Key: s.Key, HTTP: http.DefaultClient}
	default:
		s.client, err = s.connectFolder(ctx)
	}
	if err == nil && s.opened == nil && s.modelFlags != nil {
		s.notef("%s: ignored, as the server at %s has its own; `dossier status` shows them", strings.Join(s.modelFlags, ", "), s.client.URL)
		s.modelFlags = nil
	}
	return s.client, err
}

func (s *session) connectFolder(ctx context.Context) (*client.Client, error) {
	if err := s.checkFolder(); err != nil {
		return nil, err
	}
	for waited := false; ; waited = true {
		err := s.open(ctx, slog.LevelWarn)
		if err == nil {
			key, err := s.folderKey()
			return client.Local(s.opened, key), errors.Join(err, s.opened.Ready(ctx))
		} else if !errors.Is(err, ledger.ErrInUse) {
			return nil, err
		}
		if url, web, err := server.Dial(s.Data); err == nil {
			key, err := s.folderKey()
			return &client.Client{URL: url, Key: key, HTTP: web}, err
		}
		if !waited {
			s.notef("waiting for another dossier command to finish with %s", s.Data)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// checkFolder keeps a mistaken --data from starting a new data folder.
func (s *session) checkFolder() error {
	if exists, err := server.IsDataFolder(s.Data); err != nil || exists || s.create {
		return err
	}
	return fmt.Errorf("%s is not a data folder; name one with --data, or start one with `dossier ingest` or `dossier serve`", s.Data)
}

// open opens the data folder in this process.
func (s *session) open(ctx context.Context, level slog.Level) (err error) {
	s.config.Postgres, s.config.Progress, s.config.Log = s.Postgres, s.err, s.logger(level)
	if s.opened, err = server.Open(ctx, s.Data, s.config); err != nil {
		return err
	}
	// We hold the folder, so an address in it is that of a server that was killed.
	if err := os.Remove(filepath.Join(s.Data, server.AddressFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *session) folderKey() (string, error) {
	if s.Key != "" {
		return s.Key, nil
	}
	if _, set := os.LookupEnv("DOSSIER_KEY"); set {
		return "", errors.New("DOSSIER_KEY is empty; give it a key, or unset it to call with the admin key")
	}
	key, err := os.ReadFile(filepath.Join(s.Data, server.AdminKeyFile))
	if err != nil {
		return "", fmt.Errorf("give a key with --key, or make a new admin key with `dossier key recover`: %w", err)
	}
	return strings.TrimSpace(string(key)), nil
}

func (s *session) close() error {
	if s.opened == nil {
		return nil
	}
	return s.opened.Close()
}
