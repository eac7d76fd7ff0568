package benchtest

import (
	"slices"
	"testing"
	"time"
)

// Latencies are the times that single operations took.
type Latencies []time.Duration

// Time adds how long op takes.
func (l *Latencies) Time(op func()) {
	start := time.Now()
	op()
	*l = append(*l, time.Since(start))
}

// Quantile returns the latency, in milliseconds, that a share q of l is within.
func (l Latencies) Quantile(q float64) float64 {
	return float64(slices.Sorted(slices.Values(l))[int(q*float64(len(l)-1))]) / float64(time.Millisecond)
}

// Report reports the median and the 95th percentile, with prefix before their names.
func (l Latencies) Report(b *testing.B, prefix string) {
	b.ReportMetric(l.Quantile(0.5), prefix+"p50-ms")
	b.ReportMetric(l.Quantile(0.95), prefix+"p95-ms")
}
