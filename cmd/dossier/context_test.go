package main

import (
	"os/exec"
	"testing"

	"github.com/dossier/dossier/bench/benchtest"
)

// BenchmarkOneOffContext times the whole command on a data folder that no server
// has open. Run it with -benchtime 1x.
func BenchmarkOneOffContext(b *testing.B) {
	c := benchtest.Load(b)
	n := len(c.Passages)
	if testing.Short() {
		n = 5000
	}
	w := c.World(b, n, nil)
	w.Stop()

	var wall, cpu benchtest.Latencies
	for _, q := range c.Queries[:11] {
		command := exec.Command("dossier", "context", "--data", w.Dir, "--", q.Text)
		wall.Time(func() {
			if out, err := command.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, out)
			}
		})
		cpu = append(cpu, command.ProcessState.UserTime()+command.ProcessState.SystemTime())
	}
	wall.Report(b, "")
	cpu.Report(b, "cpu-")
}
