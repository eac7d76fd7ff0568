package ledger

import "sync"

// A group lets concurrent writers share one durable commit. Whoever finds the
// disk idle commits for all who wait, so a lone writer never waits for company.
type group[T any] struct {
	commit func([]*job[T]) // sets each job's err
	turn   chan struct{}   // full while a commit runs

	mu      sync.Mutex
	waiting []*job[T]
}

type job[T any] struct {
	work T
	err  error
	done chan struct{}
}

func (g *group[T]) init(commit func([]*job[T])) {
	g.commit, g.turn = commit, make(chan struct{}, 1)
}

// do returns once work has been committed or refused.
func (g *group[T]) do(work T) error {
	j := &job[T]{work: work, done: make(chan struct{})}
	g.mu.Lock()
	g.waiting = append(g.waiting, j)
	g.mu.Unlock()

	select {
	case <-j.done:
	case g.turn <- struct{}{}:
		g.mu.Lock()
		jobs := g.waiting
		g.waiting = nil
		g.mu.Unlock()
		g.run(jobs)
	}
	return j.err
}

// alone is do with a commit of its own.
func (g *group[T]) alone(work T) error {
	j := &job[T]{work: work, done: make(chan struct{})}
	g.turn <- struct{}{}
	g.run([]*job[T]{j})
	return j.err
}

// run commits jobs and gives up the turn.
func (g *group[T]) run(jobs []*job[T]) {
	if len(jobs) > 0 {
		g.commit(jobs)
	}
	for _, j := range jobs {
		close(j.done)
	}
	<-g.turn
}

// fail gives err to the jobs that have no error of their own.
func fail[T any](jobs []*job[T], err error) {
	for _, j := range jobs {
		if j.err == nil {
			j.err = err
		}
	}
}
