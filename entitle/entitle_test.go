package entitle

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dossier/dossier/corpus"
)

type people map[string]*corpus.Principal

func (p people) get(name string) *corpus.Principal { return p[name] }

func in(groups ...string) *corpus.Principal { return &corpus.Principal{MemberOf: groups} }

func TestJudge(t *testing.T) {
	r := Rights{Names: []string{"everyone", "group:hr", "user:a"}, Dormant: []string{"group:old"}, Clearance: corpus.Internal}
	for want, label := range map[string]corpus.Label{
		"allowed to group:hr":          {Allow: []string{"group:hr", "group:it"}},
		"allowed to everyone":          {Allow: []string{"everyone"}, Classification: corpus.Public},
		"adds no allow list":           {Deny: []string{"user:b"}},
		"denied to group:hr":           {Allow: []string{"user:a"}, Deny: []string{"group:hr"}},
		"denied to group:old":          {Allow: []string{"everyone"}, Deny: []string{"group:old"}},
		"matches no allow entry":       {Allow: []string{"group:old"}},
		"needs confidential clearance": {Allow: []string{"user:a"}, Classification: corpus.Confidential},
	} {
		if got := r.Judge(&label); got.String() != want || got.Allowed != (want[0] == 'a') {
			t.Errorf("%+v: got %q (%+v), want %q", label, got, got, want)
		}
	}
	if r.Judge(&corpus.Label{Allow: []string{}}).Allowed {
		t.Error("an empty allow list admits someone")
	}
}

func TestClearance(t *testing.T) {
	dir := people{
		"group:board": {Clearance: corpus.Restricted},
		"user:a":      {MemberOf: []string{"group:board"}, Clearance: corpus.Public},
		"user:guest":  {Clearance: corpus.Public},
	}
	for _, c := range []struct {
		user      string
		cap, want corpus.Level
	}{
		{"user:a", "", corpus.Restricted},
		{"user:a", corpus.Confidential, corpus.Confidential},
		{"user:guest", corpus.Restricted, corpus.Public},
		{"user:new", "", corpus.Internal},
	} {
		if got := Resolve(corpus.Caller{Principal: c.user, Clearance: c.cap}, dir.get).Clearance; got != c.want {
			t.Errorf("%s capped at %q has %s, want %s", c.user, c.cap, got, c.want)
		}
	}
}

// randomPeople returns a user below groups that nest at random.
func randomPeople(rng *rand.Rand) people {
	dir := people{}
	for i := range 12 {
		p := &corpus.Principal{Disabled: i > 0 && rng.IntN(6) == 0}
		if rng.IntN(4) == 0 {
			p.Clearance = corpus.Levels[rng.IntN(rng.IntN(4)+1)]
		}
		for j := i + 1; j < 15; j++ { // the last few have no record
			if rng.IntN(5) == 0 {
				p.MemberOf = append(p.MemberOf, fmt.Sprint("group:", j))
			}
		}
		dir[fmt.Sprint("group:", i)] = p
	}
	dir["user:a"] = dir["group:0"]
	delete(dir, "group:0")
	return dir
}

func TestResolveAgreesWithAPlainWalk(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 1))
		dir, vouched := randomPeople(rng), fmt.Sprint("group:", rng.IntN(20))
		active, all := map[string]bool{corpus.Everyone: true}, map[string]bool{}
		var walk func(name string, live bool)
		walk = func(name string, live bool) {
			p := dir[name]
			if all[name], live = true, live && (p == nil || !p.Disabled); live {
				active[name] = true
			}
			for i := 0; p != nil && i < len(p.MemberOf); i++ {
				walk(p.MemberOf[i], live)
			}
		}
		walk("user:a", true)
		walk(vouched, true)
		maps.DeleteFunc(all, func(name string, _ bool) bool { return active[name] })

		got := Resolve(corpus.Caller{Principal: "user:a", Groups: []string{vouched}}, dir.get)
		if names, dormant := slices.Sorted(maps.Keys(active)), slices.Sorted(maps.Keys(all)); !slices.Equal(got.Names, names) || !slices.Equal(got.Dormant, dormant) {
			t.Fatalf("seed %d: got %v and %v, want %v and %v", seed, got.Names, got.Dormant, names, dormant)
		}
	}
}

func TestDisablingNeverWidens(t *testing.T) {
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 2))
		dir, c := randomPeople(rng), corpus.Caller{Principal: "user:a"}
		before := Resolve(c, dir.get)
		dir[slices.Sorted(maps.Keys(dir))[rng.IntN(len(dir))]].Disabled = true
		after := Resolve(c, dir.get)
		for range 20 {
			label := corpus.Label{Allow: []string{corpus.Everyone}, Deny: []string{fmt.Sprint("group:", rng.IntN(15))}, Classification: corpus.Levels[rng.IntN(4)]}
			if after.Judge(&label).Allowed && !before.Judge(&label).Allowed {
				t.Fatalf("seed %d: %+v stops %+v, and not %+v", seed, label, before, after)
			}
		}
	}
}

func TestCheckMembership(t *testing.T) {
	dir := people{"group:a": in("group:b"), "group:b": {MemberOf: []string{"group:c"}, Disabled: true}}
	for _, c := range []struct {
		name   string
		groups []string
		want   error
	}{
		{"group:d", []string{"group:a", "group:c"}, nil},
		{"group:a", []string{"group:a"}, corpus.InvalidRequest},
		{"group:c", []string{"group:a"}, corpus.InvalidRequest},
		{"user:a", []string{"user:b"}, corpus.InvalidRequest},
		{"user:a", []string{"group: hr"}, corpus.InvalidRequest},
		{"user:a", make([]string, corpus.MaxGroups+1), corpus.TooLarge},
	} {
		if err := CheckMembership(c.name, c.groups, dir.get); !errors.Is(err, c.want) {
			t.Errorf("%s in %.3v: got %v, want %v", c.name, c.groups[0], err, c.want)
		}
	}
}

func TestEveryLabelOverAChunkCounts(t *testing.T) {
	only := func(name string) corpus.Label { return corpus.Label{Allow: []string{name}} }
	open, hr := only(corpus.Everyone), only("group:hr")
	own := &corpus.Access{Label: open, Sections: []corpus.Rule{{Heading: "Pay", Access: hr}, {Range: &corpus.Span{Start: 50, End: 60}, Access: hr}}}
	plain := corpus.Chunk{Span: corpus.Span{Start: 60, End: 70}, Headings: []string{"Leave"}}
	for name, c := range map[string]struct {
		guard Guard
		chunk corpus.Chunk
		want  bool
	}{
		"beside the rules":      {Guard{Own: own}, plain, true},
		"a subsection":          {Guard{Own: own}, corpus.Chunk{Headings: []string{"PAY", "Bands"}}, false},
		"in the range":          {Guard{Own: own}, corpus.Chunk{Span: corpus.Span{Start: 59, End: 70}}, false},
		"its lead in the range": {Guard{Own: own}, corpus.Chunk{Span: plain.Span, Lead: corpus.Span{Start: 50, End: 55}}, false},
		"another tenant":        {Guard{Tenant: "other", Own: own}, plain, false},
		"tighter today":         {Guard{Own: own, Today: &corpus.Access{Label: hr}}, plain, false},
		"tighter then":          {Guard{Own: &corpus.Access{Label: hr}, Today: &corpus.Access{Label: open}}, plain, false},
		"a range today":         {Guard{Own: &corpus.Access{Label: open}, Today: own}, plain, false},
	} {
		if r := Resolve(corpus.Caller{Principal: "user:a"}, people{}.get); r.Reads(c.guard, &c.chunk) != c.want {
			t.Errorf("%s: readable is %v", name, !c.want)
		}
	}
}

func TestAKeysSourcesCoverThePastAndThePresent(t *testing.T) {
	open := &corpus.Access{Label: corpus.Label{Allow: []string{corpus.Everyone}}}
	r := Resolve(corpus.Caller{Principal: "user:a", Agent: "user:bot", Scopes: corpus.Scopes, Sources: []string{"wiki"}}, people{}.get)
	for g, want := range map[Guard]bool{
		{Source: "wiki", Own: open}:                                   true,
		{Source: "mail", Own: open}:                                   false,
		{Source: "wiki", Own: open, Today: open, TodaySource: "mail"}: false,
	} {
		if r.Reads(g, nil) != want {
			t.Errorf("%+v: readable is %v", g, !want)
		}
	}
}

func BenchmarkResolve(b *testing.B) {
	dir := people{"user:a": in()}
	for i := range 1000 {
		group := fmt.Sprintf("group:%04d", i)
		dir[group], dir["user:a"].MemberOf = in(fmt.Sprint("group:division-", i%20)), append(dir["user:a"].MemberOf, group)
	}
	for b.Loop() {
		Resolve(corpus.Caller{Principal: "user:a"}, dir.get)
	}
}
