package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestLoadSendsEachBodyOnce(t *testing.T) {
	var bodies []string
	for i := range 40 {
		bodies = append(bodies, fmt.Sprintf(`"café %02d"`, i))
	}
	for _, rate := range []float64{0, 10_000} {
		seen := make(chan string, 2*len(bodies))
		web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			seen <- string(body)
		}))
		result, err := load(t.Context(), loadJob{Addresses: []string{web.Listener.Addr().String()}, Connections: 4, Bodies: bodies, Rate: rate})
		web.Close()
		var got []string
		for len(seen) > 0 {
			got = append(got, <-seen)
		}
		if slices.Sort(got); err != nil || !slices.Equal(got, bodies) || len(result.Latencies) != len(bodies) {
			t.Errorf("at rate %v: the server saw %q, and %d were timed (%v)", rate, got, len(result.Latencies), err)
		}
	}
}

func TestLoadDoesNotTimeRefusals(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	_, err := load(t.Context(), loadJob{Addresses: []string{web.Listener.Addr().String()}, Connections: 1, Bodies: []string{"1", "2"}})
	if err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("got %v, want the refusal", err)
	}
}
