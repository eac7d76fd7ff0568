package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// The files of the log's key. Each node keeps the public one in its own folder,
// where a change to Postgres cannot replace it.
const (
	PublicKeyFile  = "log.pub"
	signingKeyFile = "log.key" // a ledger's file: the secret key, then the public one
)

const (
	sealPeriod = 250 * time.Millisecond
	roundRows  = 4096 // of each sequence, at most, in one round
)

// A sealer adds committed rows to the log, and indexes the records among them.
// It works behind the requests, which therefore pay for one commit only.
type sealer struct {
	ledger *ledger.Ledger
	signer note.Signer
	public string

	mu  sync.Mutex
	end end
}

// An end is the log as one round left it.
type end struct {
	ledger.Mark
	frontier frontier
	note     string
}

func openSealer(dir string, l *ledger.Ledger) (*sealer, error) {
	claim, err := l.Lock(context.Background(), "log key")
	if err != nil {
		return nil, err
	}
	defer claim.Release()
	_, signed, err := l.LastMark()
	if err != nil {
		return nil, err
	}
	pinned, err := ReadPublicKey(dir)
	published := !errors.Is(err, fs.ErrNotExist)
	if signed == "" {
		if published { // sealing afresh would vouch for whatever the rows say now
			return nil, fmt.Errorf("the log of %s has been removed; restore a backup", dir)
		}
		secret, public, err := newKey()
		if err != nil {
			return nil, err
		}
		if err := l.EditFile(signingKeyFile, func([]byte) []byte { return []byte(secret + "\n" + public + "\n") }); err != nil {
			return nil, err
		}
	}
	keys, err := l.ReadFile(signingKeyFile)
	if keys == nil {
		return nil, cmp.Or(err, fmt.Errorf("the log's signing key, %s, is missing; put it back, or restore a backup, which makes a new one", signingKeyFile))
	}
	secret, public, _ := strings.Cut(strings.TrimSpace(string(keys)), "\n")
	if l.Shared() && published && strings.TrimSpace(pinned) != public {
		return nil, fmt.Errorf("the log in Postgres has another key than %s; `dossier audit verify` says more", filepath.Join(dir, PublicKeyFile))
	}
	s, err := newSealer(l, secret, public, public)
	if err != nil {
		return nil, fmt.Errorf("the log of %s is damaged (`dossier audit verify` says where); restore a backup: %w", dir, err)
	}
	if signed == "" {
		err = s.round(ledger.Mark{})
	}
	if err == nil && !published {
		err = writeFile(dir, PublicKeyFile, public)
	}
	return s, err
}

// newSealer continues a log whose last checkpoint the key former has signed.
func newSealer(l *ledger.Ledger, secret, public, former string) (_ *sealer, err error) {
	s := &sealer{ledger: l, public: public}
	if s.signer, err = note.NewSigner(secret); err != nil {
		return nil, fmt.Errorf("%s: %w", signingKeyFile, err)
	}
	return s, s.load(former)
}

// load takes up the log where it now ends, with a checkpoint that key has signed.
func (s *sealer) load(key string) (err error) {
	var e end
	if e.Mark, e.note, err = s.ledger.LastMark(); err != nil || e.note == s.end.note {
		return err
	} else if e.Size() < s.end.Size() {
		return corpus.LedgerUnavailable.Errorf("the log has been cut short")
	}
	last, err := openCheckpoint(e.note, key)
	if err != nil {
		return corpus.LedgerUnavailable.Errorf("its checkpoint: %w", err)
	}
	if e.frontier, err = loadFrontier(e.Size(), s.ledger); err != nil || e.frontier.tree() != last.Tree {
		return cmp.Or(err, corpus.LedgerUnavailable.Errorf("its hashes do not match its checkpoint"))
	}
	s.end = e
	return nil
}

// follow takes in the rounds that other nodes have sealed.
func (s *sealer) follow() error {
	if !s.ledger.Shared() {
		return nil
	}
	return s.load(s.public)
}

func writeFile(dir, name string, lines ...string) error {
	return renameio.WriteFile(filepath.Join(dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o600, renameio.WithTempDir(dir))
}

// seal returns the end of the log once it covers all that was committed before
// the call. Any node may call it: of two that start from one end, one is refused
// and goes on from the other's.
func (s *sealer) seal() (end, error) {
	records, err := s.ledger.AwaitRecords() // first, so that the entries which they cite are covered too
	if err := cmp.Or(err, s.ledger.Sync()); err != nil {
		return end{}, err
	}
	entries := s.ledger.Head()
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if err := s.follow(); err != nil || s.end.Entries >= entries && s.end.Records >= records {
			return s.end, err
		}
		to := s.end.Mark
		to.Entries = max(to.Entries, min(entries, to.Entries+roundRows))
		to.Records = max(to.Records, min(records, to.Records+roundRows))
		if err := s.round(to); err != nil && (!s.ledger.Shared() || !errors.Is(err, ledger.ErrOvertaken)) {
			return end{}, err
		}
	}
}

// sealed returns the end of the log as it is.
func (s *sealer) sealed() (end, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.follow()
	return s.end, err
}

func (s *sealer) round(to ledger.Mark) (err error) {
	r, f := &ledger.Round{From: s.end.Mark, To: to}, s.end.frontier
	for e, err := range s.ledger.Entries(r.From.Entries, to.Entries) {
		if err != nil {
			return err
		}
		r.Hashes = append(r.Hashes, f.add(e.Leaf())...)
	}
	for record, err := range s.ledger.Records(r.From.Records, to.Records) {
		if err != nil {
			return err
		}
		r.Hashes = append(r.Hashes, f.add(record.Leaf())...)
		if g, err := gistOf(record); err == nil { // verify reports one that was damaged so soon
			r.Mentions = append(r.Mentions, g.mentions()...)
		}
	}
	if f.size != to.Size() {
		return corpus.LedgerUnavailable.Errorf("rows have gone missing from the ledger; `dossier audit verify` says which")
	}
	if r.Checkpoint, err = (checkpoint{f.tree(), s.ledger.Now().Now.UTC()}).sign(s.signer); err != nil {
		return err
	}
	if err := s.ledger.Extend(r); err != nil {
		return err
	}
	s.end = end{to, f, r.Checkpoint}
	return nil
}

// An Inclusion proves that a row is in the tree of a checkpoint.
type Inclusion struct {
	Leaf int64    `json:"leaf"`
	Path [][]byte `json:"path"`
}

// prove returns the inclusion in e of the leaf that locate finds.
func prove[Seq any](l *ledger.Ledger, e end, locate func(Seq) (int64, error), seq Seq) (p Inclusion, err error) {
	if p.Leaf, err = locate(seq); err != nil {
		return p, err
	}
	path, err := tlog.ProveRecord(e.Size(), p.Leaf, l)
	for _, hash := range path {
		p.Path = append(p.Path, hash[:])
	}
	return p, err
}

var errNotInLog = errors.New("it is not what the log sealed")

func (p Inclusion) check(tree tlog.Tree, leaf []byte) error {
	path := make(tlog.RecordProof, len(p.Path))
	for i, hash := range p.Path {
		if len(hash) != tlog.HashSize {
			return errMalformed
		}
		path[i] = tlog.Hash(hash)
	}
	if tlog.CheckRecord(path, tree.N, tree.Hash, p.Leaf, tlog.RecordHash(leaf)) != nil {
		return errNotInLog
	}
	return nil
}
