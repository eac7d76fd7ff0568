package faults

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

// A narrow server has one place for queries and one for writes, and listens on loopback.
type narrow struct {
	*servertest.World
	address string
}

func newNarrow(t *testing.T, patience time.Duration) narrow {
	w := servertest.New(t, func(c *server.Config) {
		c.Access = server.AccessConfig{MaxQueries: 1, MaxWrites: 1, Patience: patience}
	})
	web := httptest.NewUnstartedServer(w.Server)
	web.Config.ConnState = func(c net.Conn, _ http.ConnState) { _ = c.(*net.TCPConn).SetWriteBuffer(4 << 10) }
	web.Start()
	t.Cleanup(web.Close)
	return narrow{w, web.Listener.Addr().String()}
}

// A halted request has been sent, apart from its last byte.
type halted struct {
	net.Conn
	t    testing.TB
	last string
}

func (n narrow) halt(key, route, contentType, body string) halted {
	c, err := net.Dial("tcp", n.address)
	if err == nil {
		n.T.Cleanup(func() { _ = c.Close() })
		_, err = fmt.Fprintf(c, "%s HTTP/1.1\r\nHost: dossier\r\nAuthorization: Bearer %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", route, key, contentType, len(body), body[:len(body)-1])
	}
	if err != nil {
		n.T.Fatal(err)
	}
	time.Sleep(10 * time.Millisecond) // usually time enough for the server to get as far as it can
	return halted{c, n.T, body[len(body)-1:]}
}

func (h halted) resume() halted {
	if _, err := io.WriteString(h, h.last); err != nil {
		h.t.Fatal(err)
	}
	return h
}

func (h halted) expect(status int) {
	h.t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(h), nil) //nolint:bodyclose // closing would read it
	if err != nil {
		h.t.Fatal(err)
	} else if reply.StatusCode != status {
		h.t.Errorf("got %s, want %d", reply.Status, status)
	}
}

const (
	jsonType = "application/json"
	formType = "multipart/form-data; boundary=b"
	query    = `{"query": "ferry", "budget": 100}`
	write    = `{"documents": [{"id": "late", "text": "The ferry is late."}]}`
)

var (
	padding = strings.Repeat(" ", 100<<10)
	upload  = "--b\r\nContent-Disposition: form-data; name=file; filename=late.txt\r\n\r\nThe ferry is late." + padding + "\r\n--b--"
)

func TestSlowSendersHoldUpNoQueryOrRevocation(t *testing.T) {
	n := newNarrow(t, time.Hour)
	for _, pad := range []string{"", padding} {
		n.halt(n.Key, "POST /context", jsonType, pad+query)
		for range 16 {
			n.halt(n.Key, "PUT /documents/a/access", jsonType, pad+"{}")
		}
		n.Ask("ferry")
		n.Join("user:ann")
	}
}

func TestStalledClientsLoseTheirPlace(t *testing.T) {
	n := newNarrow(t, 200*time.Millisecond)
	n.halt(n.Key, "POST /documents", jsonType, write).expect(http.StatusRequestTimeout)
	n.halt(n.Key, "POST /documents", jsonType, padding+write).expect(http.StatusRequestTimeout)
	n.halt(n.Key, "POST /files", formType, upload).expect(http.StatusRequestTimeout)
	n.halt("", "POST /nowhere", jsonType, write).expect(http.StatusNotFound)
	for _, body := range []string{write, padding + write} {
		_ = n.halt(n.Key, "POST /documents", jsonType, body+" ").Close()
	}

	n.Put(servertest.Doc("long", prose(1<<20)))
	n.halt(n.Key, "GET /documents/long", jsonType, " ").resume().expect(http.StatusOK) // and reads no further
	n.Refused(corpus.NotFound, "GET /documents/late", nil)
}

func TestAKeyRevokedWhileItSendsWritesNothing(t *testing.T) {
	n := newNarrow(t, time.Hour)
	for _, c := range [][3]string{{"POST /documents", jsonType, write}, {"POST /documents", jsonType, padding + write}, {"POST /files", formType, upload + "\r\n"}} {
		var key server.NewKey
		n.Do("POST /keys", identity.KeyRequest{Principal: "user:ann", Scopes: []corpus.Scope{corpus.Write}}, &key)
		h := n.halt(key.Key, c[0], c[1], c[2])
		n.Do("DELETE /keys/"+key.ID, nil, nil)
		h.resume().expect(http.StatusUnauthorized)
	}
}
