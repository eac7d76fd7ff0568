package client

import (
	"io"
	"net/http"
	"sync"
)

// Local returns a client that calls h in this process, with no socket.
func Local(h http.Handler, key string) *Client {
	return &Client{"http://dossier", key, &http.Client{Transport: local{h}}}
}

type local struct{ http.Handler }

// RoundTrip streams the reply, which may be as large as a backup.
func (l local) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.Body == nil {
		req.Body = http.NoBody
	}
	body, pipe := io.Pipe()
	w := &pipeWriter{PipeWriter: pipe, header: http.Header{}, started: make(chan *http.Response, 1)}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			w.WriteHeader(http.StatusOK)
			_ = req.Body.Close()
			if p := recover(); p == http.ErrAbortHandler { //nolint:errorlint // it is a panic value
				_ = pipe.CloseWithError(io.ErrUnexpectedEOF)
			} else if _ = pipe.Close(); p != nil {
				panic(p)
			}
		}()
		l.ServeHTTP(w, req)
	}()
	reply := <-w.started
	reply.Request, reply.Body = req, awaited{body, done}
	return reply, nil
}

// An awaited body closes only once its handler has returned.
type awaited struct {
	io.ReadCloser
	done chan struct{}
}

func (a awaited) Close() error {
	err := a.ReadCloser.Close()
	<-a.done
	return err
}

type pipeWriter struct {
	*io.PipeWriter
	header  http.Header
	once    sync.Once
	started chan *http.Response
}

func (w *pipeWriter) Header() http.Header { return w.header }

func (w *pipeWriter) WriteHeader(status int) {
	w.once.Do(func() {
		w.started <- &http.Response{StatusCode: status, Status: http.StatusText(status), Header: w.header.Clone(), ContentLength: -1}
	})
}

func (w *pipeWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.PipeWriter.Write(p)
}

func (w *pipeWriter) Flush() { w.WriteHeader(http.StatusOK) }
