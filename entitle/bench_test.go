package entitle_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dossier/dossier/bench/benchtest"
	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
	"github.com/dossier/dossier/ledger"
	"github.com/dossier/dossier/server"
	"github.com/dossier/dossier/server/servertest"
)

var chunks = flag.Int("chunks", 100_000, "the size of BenchmarkEntitlements' corpus")

// BenchmarkEntitlements compares whole requests to two servers with the same
// text. In one, everyone reads everything. In the other every document has its
// own label, over 20,000 users and 5,000 nested groups, and each request is the
// first of a caller in 1,000 groups, who reads about half.
func BenchmarkEntitlements(b *testing.B) {
	const users, groups, held, maskLimit = 20_000, 5000, 1000, 4 << 20
	texts, rng := benchtest.Load(b), rand.New(rand.NewPCG(1, 1))
	group := func(i int) string { return fmt.Sprint("group:team-", i) }
	someGroups := func(n int) (names []string) {
		for _, i := range rng.Perm(groups)[:n] {
			names = append(names, group(i))
		}
		return slices.Sorted(slices.Values(names))
	}
	open := texts.World(b, *chunks, nil)
	labelled := texts.World(b, *chunks, func(i int, d *corpus.Document) {
		d.Access = allow(fmt.Sprint("user:", i%users), group(i/users), group(rng.IntN(groups)), group(rng.IntN(groups)))
		if i%10 == 0 {
			d.Access.Deny = []string{group(rng.IntN(groups))}
		}
	}, func(c *server.Config) { c.Index.MaskBytes = maskLimit })
	err := labelled.Ledger.Update(corpus.System, func(tx *ledger.Tx) error {
		for i := range groups {
			ledger.Principals.Put(tx, "default", group(i), &corpus.Principal{MemberOf: []string{fmt.Sprint("group:division-", i%50)}})
		}
		for i := range users {
			ledger.Principals.Put(tx, "default", fmt.Sprint("user:", i), &corpus.Principal{MemberOf: []string{group(rng.IntN(groups))}})
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	anyone, next := open.Reader("anyone"), 0
	newcomer := func() servertest.User {
		name := fmt.Sprint("user:", next%users)
		labelled.Do("PUT /principals/"+name, identity.PrincipalChange{MemberOf: someGroups(held)}, nil)
		return labelled.NewKey(identity.KeyRequest{Principal: name, Scopes: []corpus.Scope{corpus.Read}})
	}

	// Lexical mode embeds nothing, so it leaves the cost of rights least hidden.
	for _, mode := range []corpus.Mode{corpus.Hybrid, corpus.Lexical} {
		b.Run(string(mode), func(b *testing.B) {
			var unrestricted, first, later benchtest.Latencies
			ask := func(u servertest.User) func() {
				next++ // a query of its own, so that no vector is cached
				return func() { u.Ask(texts.Queries[next%len(texts.Queries)].Text, func(r *corpus.Request) { r.Mode = mode }) }
			}
			for b.Loop() {
				caller := newcomer()
				unrestricted.Time(ask(anyone))
				first.Time(ask(caller))
				later.Time(ask(caller))
			}
			unrestricted.Report(b, "open-")
			first.Report(b, "first-")
			later.Report(b, "later-")
			b.ReportMetric(first.Quantile(0.5)/unrestricted.Quantile(0.5), "first/open")
			live, _ := labelled.Bundles.Live()
			b.ReportMetric(float64(live.Index.Stats().Segments), "segments")
			masks := live.Index.Stats().MaskBytes
			if b.ReportMetric(float64(masks)/(1<<20), "mask-MB"); masks > maskLimit {
				b.Errorf("masks take %d bytes; the limit is %d", masks, maskLimit)
			}
		})
	}
}
