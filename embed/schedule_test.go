package embed

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, which moves only when all else is blocked.

func TestQueriesTakeCoresAndGiveThemBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler(4, time.Second)
		var running, finished atomic.Int32
		finish := make(chan struct{})
		for range 6 {
			go func() {
				if s.bulk(t.Context(), func(ctx context.Context) error {
					running.Add(1)
					defer running.Add(-1)
					select {
					case <-finish:
						return nil
					case <-ctx.Done():
						return errors.New("stopped")
					}
				}) == nil {
					finished.Add(1)
				}
			}()
		}
		expect := func(when string, want int32) {
			t.Helper()
			if synctest.Wait(); running.Load() != want {
				t.Errorf("%s: %d bulk jobs run, want %d", when, running.Load(), want)
			}
		}
		ask := func(n int) {
			for range n {
				go func() {
					_ = s.query(t.Context(), func(context.Context) error {
						time.Sleep(time.Millisecond)
						return nil
					})
				}()
			}
		}
		expect("idle", 4)
		ask(1)
		expect("during a query", 3)
		time.Sleep(time.Second / 2)
		expect("between queries", 3)
		ask(20)
		expect("under a flood", 1)
		time.Sleep(2 * time.Second)
		expect("idle again", 4)
		close(finish)
		if expect("at the end", 0); finished.Load() != 6 {
			t.Errorf("%d of 6 jobs finished", finished.Load())
		}
	})
}

func TestSmallWriteDoesNotWaitForBackfill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler(1, time.Second)
		var order []string
		run := func(ctx context.Context, name string, n int) error {
			return each(ctx, n, 1, func(ctx context.Context, _ int) error {
				return s.bulk(ctx, func(context.Context) error {
					order = append(order, name)
					time.Sleep(time.Second)
					return nil
				})
			})
		}
		done := make(chan error)
		go func() { done <- run(t.Context(), "backfill", 3) }()
		synctest.Wait()
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := run(impatient, "abandoned", 1); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a job that gave up waiting: %v", err)
		}
		err := errors.Join(run(t.Context(), "write", 1), <-done)
		if want := []string{"backfill", "write", "backfill", "backfill"}; err != nil || !slices.Equal(order, want) {
			t.Errorf("ran %v, %v; want %v", order, err, want)
		}
	})
}
