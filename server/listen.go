package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/dossier/dossier/assemble"
)

// AddressFile is where, in the data folder, a running server leaves its URL.
const AddressFile = "server.url"

// ListenConfig says where to serve.
type ListenConfig struct {
	Listen string `default:"127.0.0.1:7700" help:"The address to serve on." placeholder:"HOST:PORT"`
}

// Serve answers requests until ctx ends, and then lets those in flight finish.
// It loads the models first, so that a wrong one fails the start and not a request.
func (s *Server) Serve(ctx context.Context, c ListenConfig, listening func(url string)) error {
	live, _ := s.Bundles.Live()
	if _, err := live.Model(ctx); err != nil {
		return err
	}
	if _, err := assemble.Tokenizer(""); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return err
	}
	url, address := "http://"+listener.Addr().String(), filepath.Join(s.dir, AddressFile)
	if err := renameio.WriteFile(address, []byte(url+"\n"), 0o600, renameio.WithTempDir(s.dir)); err != nil {
		return errors.Join(err, listener.Close())
	}
	defer func() { _ = os.Remove(address) }() // a stale one is ignored

	web := &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	s.log.Info("serving", "url", url, "bundle", live.ID, "device", live.Device())
	listening(url)

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	return errors.Join(web.Shutdown(grace), web.Close())
}
