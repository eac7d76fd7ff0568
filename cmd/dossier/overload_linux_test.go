package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/server/servertest"
)

var overload = flag.Duration("overload", 0, "how long TestOverload lasts; it is skipped unless given")

// gauge returns one of the server's metrics.
func (o *ordeal) gauge(name string) float64 {
	reply, err := o.api.Load().As(o.admin).Send(o.t.Context(), "GET", "/metrics", "", nil)
	if err != nil {
		o.t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	page, _ := io.ReadAll(reply.Body) // if it is cut short, the metric is missing
	value, err := strconv.ParseFloat(string(regexp.MustCompile(`(?m)^` + name + ` (.*)$`).FindSubmatch(page)[1]), 64)
	if err != nil {
		o.t.Fatal(err)
	}
	return value
}

// A ferryDesk is a server that is asked questions, no two the same.
type ferryDesk struct {
	*ordeal
	pool  *http.Transport
	asked atomic.Int64
}

func newFerryDesk(t *testing.T) *ferryDesk {
	d := &ferryDesk{ordeal: newOrdeal(newProcess(t)), pool: &http.Transport{MaxIdleConnsPerHost: 2000, MaxConnsPerHost: 2000}}
	for i := range 200 {
		d.put(servertest.Doc(fmt.Sprint(i), fmt.Sprintf("Ferry %d leaves quay %d at %d o'clock.", i, i%7, i%12)))
	}
	return d
}

func (d *ferryDesk) ask() error {
	api := d.api.Load().As(d.admin)
	api.HTTP = &http.Client{Transport: d.pool}
	query := fmt.Sprintf("If I am travelling with a bicycle and two children on a weekday in winter, when and from which quay does ferry %d leave?", d.asked.Add(1))
	return api.Call(context.Background(), "POST", "/context", corpus.Request{Query: query, Budget: 1000}, nil)
}

// capacity returns the answers a second to 32 clients.
func (d *ferryDesk) capacity() float64 {
	const period = 4 * time.Second
	before, end := d.asked.Load(), time.Now().Add(period)
	var clients sync.WaitGroup
	for range 32 {
		clients.Go(func() {
			for time.Now().Before(end) {
				if err := d.ask(); err != nil {
					d.t.Error(err)
					return
				}
			}
		})
	}
	clients.Wait()
	return float64(d.asked.Load()-before) / period.Seconds()
}

// Requests come at twice the rate that the server can answer, whatever it replies.
func TestOverload(t *testing.T) {
	if *overload == 0 {
		t.Skip("needs -overload")
	}
	o := newFerryDesk(t)
	idle, rate := o.gauge("go_goroutines"), o.capacity()

	var mu sync.Mutex
	var requests sync.WaitGroup
	var latencies []time.Duration
	var memory []float64
	refused, start, sent := 0, time.Now(), 0
	for part := range 6 {
		for ; time.Since(start) < *overload*time.Duration(part+1)/6; time.Sleep(time.Millisecond) {
			for ; float64(sent) < 2*rate*time.Since(start).Seconds(); sent++ {
				requests.Go(func() {
					began, err := time.Now(), o.ask()
					mu.Lock()
					defer mu.Unlock()
					if err == nil {
						latencies = append(latencies, time.Since(began))
					} else if refused++; corpus.CodeOf(err) != corpus.Overloaded {
						t.Error(err)
					}
				})
			}
		}
		began := time.Now()
		if !o.revoke() {
			t.Error("a revocation failed", o.failures)
		}
		took := time.Since(began)
		memory = append(memory, o.gauge("process_resident_memory_bytes")/(1<<20))
		t.Logf("a key made and revoked in %v; %.0f MB, with a heap goal of %.0f; %.0f goroutines", took, memory[part], o.gauge("go_memstats_next_gc_bytes")/(1<<20), o.gauge("go_goroutines"))
	}
	requests.Wait()
	slices.Sort(latencies)
	t.Logf("capacity %.0f a second; %d refused; %d answered, in a median of %v and at most %v", rate, refused, len(latencies), latencies[len(latencies)/2], slices.Max(latencies))
	if memory[5] > 1.25*memory[2] {
		t.Errorf("memory grew: %.0f MB", memory)
	}

	// The machine's own speed drifts, so the yardstick is a new server, taking turns.
	fresh := newFerryDesk(t)
	for range 4 {
		t.Logf("capacity afterwards %.0f a second, and a new server's %.0f", o.capacity(), fresh.capacity())
	}
	o.pool.CloseIdleConnections()
	until(t, "goroutines to end", func() bool { return o.gauge("go_goroutines") < idle+10 })
	o.check()
	o.finish()
}
