package server

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"
)

// A client has this long to send each stride of a request, and to take each
// stride of a reply. Time that the server spends on other things does not count.
const (
	defaultPatience = 30 * time.Second
	stride          = 64 << 10
)

// pace gives up on a client that stalls, since its request holds a place in a
// lane. Deadlines fail to be set only in process, where there is no connection.
func (s *Server) pace(next echo.HandlerFunc) echo.HandlerFunc {
	patience := cmp.Or(s.config.Access.Patience, defaultPatience)
	return func(c echo.Context) error {
		r, reply := c.Request(), c.Response()
		conn := http.NewResponseController(reply.Writer)
		body := &pacedBody{ReadCloser: r.Body, conn: conn, patience: patience, ended: r.Body == http.NoBody}
		r = r.WithContext(r.Context()) // a copy: net/http goes by the type of its own request's body
		r.Body, reply.Writer = body, pacedWriter{reply.Writer, conn, patience}
		c.SetRequest(r)
		defer func() { // for what net/http goes on to discard, and to flush
			if !body.ended {
				_ = conn.SetReadDeadline(body.deadline())
			}
			_ = conn.SetWriteDeadline(time.Now().Add(2 * patience))
		}()
		return next(c)
	}
}

type pacedBody struct {
	io.ReadCloser
	conn     *http.ResponseController
	patience time.Duration

	read   int           // of this stride
	waited time.Duration // for this stride
	ended  bool          // after which a read deadline would cancel the request
}

func (b *pacedBody) deadline() time.Time { return time.Now().Add(b.patience - b.waited) }

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	start := time.Now()
	_ = b.conn.SetReadDeadline(b.deadline())
	n, err := b.ReadCloser.Read(p)
	_ = b.conn.SetReadDeadline(time.Time{})
	b.read, b.waited, b.ended = b.read+n, b.waited+time.Since(start), err == io.EOF //nolint:errorlint // as io.Reader has it
	if b.read >= stride {
		b.read, b.waited = 0, 0
	}
	return n, err
}

type pacedWriter struct {
	http.ResponseWriter
	conn     *http.ResponseController
	patience time.Duration
}

func (w pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w pacedWriter) Write(p []byte) (written int, _ error) {
	for part := range slices.Chunk(p, stride) {
		_ = w.conn.SetWriteDeadline(time.Now().Add(w.patience))
		n, err := w.ResponseWriter.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	_ = w.conn.SetWriteDeadline(time.Time{})
	return written, nil
}
