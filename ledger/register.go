package ledger

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/dossier/dossier/corpus"
)

// A Register is a kind of named value, of which the ledger keeps every version.
// Each entry of its kind replaces one value whole. Values are shared: copy one
// before changing it.
type Register[T any] struct{ Kind string }

// The registers that several packages read. Values that belong to the whole
// deployment have the tenant "".
var (
	Principals = Register[corpus.Principal]{"principal"}
	Sources    = Register[corpus.Source]{"source"}
	Keys       = Register[corpus.Key]{"key"}       // by id, under tenant ""
	Bundles    = Register[corpus.Bundle]{"bundle"} // by id, under tenant ""
	Lineups    = Register[corpus.Lineup]{"lineup"} // one value, with no name or tenant
)

type scope struct{ kind, tenant string }

// A version is one entry's value. The fold does not know its type, so it is
// decoded on first use.
type version struct {
	seq     corpus.Seq
	sealed  Sealed
	decoded *atomic.Value
}

func (d *draft) setRegister(e *Entry) error {
	if e.Erased() {
		return errBodyMissing
	}
	if err := e.Check(); err != nil {
		return err
	}
	values := d.l.registers[scope{e.Kind, e.Tenant}]
	if values == nil {
		values = make(map[string]*cell[[]version])
		d.l.mu.Lock()
		d.l.registers[scope{e.Kind, e.Tenant}] = values
		d.l.mu.Unlock()
	}
	c := find(d, values, e.Subject)
	var versions []version
	if c.drafted != nil {
		versions = *c.drafted // readers hold a prefix, which appending leaves alone
	}
	set(d, c, new(append(versions, version{e.Seq, e.Sealed, new(atomic.Value)})))
	return nil
}

// At returns the value that name had at seq, or nil.
func (r Register[T]) At(l *Ledger, seq corpus.Seq, tenant, name string) *T {
	return r.pick(r.versions(l, tenant, name), seq)
}

// Entry returns the entry that gave name the value it had at seq, or 0.
func (r Register[T]) Entry(l *Ledger, seq corpus.Seq, tenant, name string) corpus.Seq {
	return versionAt(r.versions(l, tenant, name), seq).seq
}

func (r Register[T]) versions(l *Ledger, tenant, name string) *[]version {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if c := l.registers[scope{r.Kind, tenant}][name]; c != nil {
		return c.committed.Load()
	}
	return nil
}

// All yields a tenant's values at seq, in order of name.
func (r Register[T]) All(l *Ledger, seq corpus.Seq, tenant string) iter.Seq2[string, *T] {
	return r.each(l, tenant, func(name string) *T { return r.At(l, seq, tenant, name) })
}

// Get returns the value that name has in tx, or nil.
func (r Register[T]) Get(tx *Tx, tenant, name string) *T {
	if c := tx.draft.l.registers[scope{r.Kind, tenant}][name]; c != nil {
		return r.pick(c.drafted, tx.draft.seq())
	}
	return nil
}

// List is All for the values in tx.
func (r Register[T]) List(tx *Tx, tenant string) iter.Seq2[string, *T] {
	return r.each(tx.draft.l, tenant, func(name string) *T { return r.Get(tx, tenant, name) })
}

// Put gives name a value, or with nil removes it.
func (r Register[T]) Put(tx *Tx, tenant, name string, value *T) {
	tx.add(tenant, r.Kind, name, value)
}

func (r Register[T]) each(l *Ledger, tenant string, get func(name string) *T) iter.Seq2[string, *T] {
	return func(yield func(string, *T) bool) {
		l.mu.RLock()
		names := slices.Sorted(maps.Keys(l.registers[scope{r.Kind, tenant}]))
		l.mu.RUnlock()
		for _, name := range names {
			if value := get(name); value != nil && !yield(name, value) {
				return
			}
		}
	}
}

func (r Register[T]) pick(versions *[]version, seq corpus.Seq) *T {
	v := versionAt(versions, seq)
	if v.seq == 0 {
		return nil
	}
	value, ok := v.decoded.Load().(*T)
	if !ok {
		value = r.decode(v)
		v.decoded.Store(value)
	}
	return value
}

func (r Register[T]) decode(v version) (value *T) {
	if err := v.sealed.Open(&value); err != nil { // the digest held, so the type is wrong
		panic(fmt.Sprintf("entry %d is no %s: %v", v.seq, r.Kind, err))
	}
	return value
}

// versionAt returns the version that held at seq, or the zero version.
func versionAt(versions *[]version, seq corpus.Seq) version {
	if versions != nil {
		for _, v := range slices.Backward(*versions) {
			if v.seq <= seq {
				return v
			}
		}
	}
	return version{}
}

// Directory returns a tenant's principals as they were at seq.
func (l *Ledger) Directory(tenant string, seq corpus.Seq) func(name string) *corpus.Principal {
	return func(name string) *corpus.Principal { return Principals.At(l, seq, tenant, name) }
}

// Directory returns a tenant's principals as tx has them.
func (tx *Tx) Directory(tenant string) func(name string) *corpus.Principal {
	return func(name string) *corpus.Principal { return Principals.Get(tx, tenant, name) }
}
