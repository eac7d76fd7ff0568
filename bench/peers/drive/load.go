package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A loadJob posts each of Bodies to /context once, until Seconds have passed.
type loadJob struct {
	Addresses   []string // the connections are dealt among them
	Connections int
	Key         string
	Bodies      []string
	Seconds     float64 // no limit if 0

	// Rate is the mean of Poisson arrivals in a second. If it is 0, a request is
	// due as soon as a connection is free.
	Rate float64
}

type loadResult struct {
	Seconds   float64   `json:"seconds"`
	Latencies []float64 `json:"latencies"` // in milliseconds
}

// patience is how long an answer may take before the job fails.
const patience = time.Minute

// load times each request from when it was due, not from when it was sent, so a
// server that stalls is charged for the requests that it held up.
func load(ctx context.Context, j loadJob) (loadResult, error) {
	idle := make(chan *connection, j.Connections)
	for i := range j.Connections {
		c, err := new(net.Dialer).DialContext(ctx, "tcp", j.Addresses[i%len(j.Addresses)])
		if err != nil {
			return loadResult{}, err
		}
		defer func() { _ = c.Close() }()
		idle <- &connection{c, bufio.NewReaderSize(c, 64<<10)}
	}

	answers, ctx := errgroup.WithContext(ctx)
	arrivals := rand.New(rand.NewPCG(1, 1))
	latencies := make([]float64, len(j.Bodies))
	start := time.Now()
	sent, due := 0, start
	for ; sent < len(j.Bodies) && ctx.Err() == nil && (j.Seconds == 0 || time.Since(start).Seconds() < j.Seconds); sent++ {
		c := <-idle
		if j.Rate == 0 {
			due = time.Now()
		} else {
			due = due.Add(time.Duration(arrivals.ExpFloat64() / j.Rate * float64(time.Second)))
			sleepUntil(due)
		}
		latency, since, err := &latencies[sent], due, c.send(j.Key, j.Bodies[sent])
		answers.Go(func() error {
			if err == nil {
				err = c.receive()
			}
			*latency = milliseconds(time.Since(since))
			idle <- c
			return err
		})
	}
	err := answers.Wait()
	return loadResult{time.Since(start).Seconds(), latencies[:sent]}, err
}

// sleepUntil sleeps in the kernel: Go's timers can be a millisecond late, which
// is as long as some requests take.
func sleepUntil(t time.Time) {
	for left := time.Until(t); left > 0; left = time.Until(t) {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(left)))) // a signal only ends it early
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// A connection does without http.Client, whose goroutines would take more of the
// cores that the server is using.
type connection struct {
	net.Conn
	reader *bufio.Reader
}

func (c *connection) send(key, body string) error {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := fmt.Fprintf(c, "POST /context HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		c.RemoteAddr(), key, len(body), body)
	return err
}

func (c *connection) receive() error {
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, problem)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
