package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dossier/dossier/assemble"
)

// Where, in the data folder, a running server leaves what the CLI needs to call it.
const (
	AddressFile     = "server.url"
	CertificateFile = "server.der" // with TLS: the certificate that it presents
)

// ListenConfig says where to serve.
type ListenConfig struct {
	Listen    string `default:"127.0.0.1:7700" help:"The address to serve on." placeholder:"HOST:PORT"`
	TLSCert   string `name:"tls-cert" help:"Serve HTTPS with this certificate chain, in PEM." placeholder:"FILE"`
	TLSKey    string `name:"tls-key" help:"The certificate's private key, in PEM." placeholder:"FILE"`
	PlainHTTP bool   `name:"plain-http" help:"Serve beyond loopback without TLS, as behind a proxy that has it."`
}

// resolve returns the address to listen on, and the settings of TLS if it is on.
func (c ListenConfig) resolve() (*net.TCPAddr, *tls.Config, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("--listen: %w", err)
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return nil, nil, errors.New("--tls-cert and --tls-key go together")
	case c.TLSCert != "":
		certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		return address, &tls.Config{Certificates: []tls.Certificate{certificate}}, err
	case !address.IP.IsLoopback() && !c.PlainHTTP:
		return nil, nil, fmt.Errorf("on %s, keys and text would cross the network unencrypted; give --tls-cert and --tls-key, or --plain-http if something else protects them", c.Listen)
	}
	return address, nil, nil
}

// Dial returns the URL of the server that has the data folder dir open, and an
// HTTP client for it. The client uses no proxy, and trusts just the certificate
// in the folder, whose names need not include the address.
func Dial(dir string) (string, *http.Client, error) {
	raw, err := os.ReadFile(filepath.Join(dir, AddressFile))
	if err != nil {
		return "", nil, err
	}
	pinned := &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		want, err := os.ReadFile(filepath.Join(dir, CertificateFile))
		if err == nil && !bytes.Equal(want, state.PeerCertificates[0].Raw) {
			err = fmt.Errorf("the server's certificate is not the one in %s", dir)
		}
		return err
	}}
	return strings.TrimSpace(string(raw)), &http.Client{Transport: &http.Transport{TLSClientConfig: pinned}}, nil
}

// Serve answers requests until ctx ends, and then lets those in flight finish.
// It loads the models first, so that a wrong one fails the start and not a request.
func (s *Server) Serve(ctx context.Context, c ListenConfig, listening func(url string)) error {
	address, secure, err := c.resolve()
	if err != nil {
		return err
	}
	live, _ := s.Bundles.Live()
	if _, err := live.Model(ctx); err != nil {
		return err
	}
	if s.config.Models.Reranker != "" { // the default one waits for a request that wants it
		if _, err := s.Retriever.Reranker(ctx); err != nil {
			return err
		}
	}
	if _, err := assemble.Tokenizer(""); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler: s, TLSConfig: secure, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	url, serve := "http://"+listener.Addr().String(), web.Serve
	if secure != nil {
		url, serve = "https://"+listener.Addr().String(), func(l net.Listener) error { return web.ServeTLS(l, "", "") }
		err = leaveFile(s.dir, CertificateFile, secure.Certificates[0].Certificate[0])
	}
	defer func() { // stale ones are ignored
		_, _ = os.Remove(filepath.Join(s.dir, AddressFile)), os.Remove(filepath.Join(s.dir, CertificateFile))
	}()
	if err := errors.Join(err, leaveFile(s.dir, AddressFile, []byte(url+"\n"))); err != nil {
		return errors.Join(err, listener.Close())
	}

	failed := make(chan error, 1)
	go func() { failed <- serve(listener) }()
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
