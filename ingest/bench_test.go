package ingest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/dossier/dossier/corpus"
)

// BenchmarkBatch writes one batch of each shape, at two sizes. The texts repeat,
// so the model has next to nothing to do. µs/document should not grow with size.
func BenchmarkBatch(b *testing.B) {
	revision := func(i int) corpus.Document {
		return dated(doc("d", fmt.Sprint("text ", i%2)), new(year(2000).Add(time.Duration(i)*time.Hour)))
	}
	for _, shape := range []struct {
		name string
		make func(i int) corpus.Document
	}{
		{"documents", func(i int) corpus.Document { return doc(fmt.Sprint(i), "text") }},
		{"revisions", revision},
		{"revisions-newest-first", func(i int) corpus.Document { return revision(-i) }},
		{"chain", func(i int) corpus.Document {
			return with(doc(fmt.Sprint(i+1), "text"), func(d *corpus.Document) { d.Supersedes = []string{fmt.Sprint(i)} })
		}},
	} {
		for _, size := range []int{corpus.MaxBatch / 10, corpus.MaxBatch} {
			b.Run(fmt.Sprint(shape.name, "/", size), func(b *testing.B) {
				batch := make([]corpus.Document, size)
				for i := range batch {
					batch[i] = shape.make(i)
				}
				for b.Loop() {
					b.StopTimer()
					w := newWorld(b)
					b.StartTimer()
					w.Put(batch...)
					b.StopTimer()
					w.Stop()
					b.StartTimer()
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/document")
			})
		}
	}
}
