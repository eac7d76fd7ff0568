package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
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

// The files of the log's key, in the data folder.
const (
	PublicKeyFile  = "log.pub"
	signingKeyFile = "log.key" // the secret key, then the public one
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
	_, signed, err := l.LastMark()
	if err != nil {
		return nil, err
	}
	_, err = os.Stat(filepath.Join(dir, PublicKeyFile))
	published := !errors.Is(err, fs.ErrNotExist)
	if signed == "" {
		if published { // sealing afresh would vouch for whatever the rows say now
			return nil, fmt.Errorf("the log in %s has been removed; restore a backup", dir)
		}
		secret, public, err := newKey()
		if err != nil {
			return nil, err
		}
		if err := writeFile(dir, signingKeyFile, secret, public); err != nil {
			return nil, err
		}
	}
	keys, err := os.ReadFile(filepath.Join(dir, signingKeyFile))
	if err != nil {
		return nil, fmt.Errorf("the log's signing key is missing; put it back, or restore a backup, which makes a new one: %w", err)
	}
	secret, public, _ := strings.Cut(strings.TrimSpace(string(keys)), "\n")
	s, err := newSealer(l, secret, public, public)
	if err != nil {
		return nil, fmt.Errorf("the log in %s is damaged (`dossier audit verify` says where); restore a backup: %w", dir, err)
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
	if s.end.Mark, s.end.note, err = l.LastMark(); err != nil || s.end.note == "" {
		return s, err
	}
	last, err := openCheckpoint(s.end.note, former)
	if err != nil {
		return nil, fmt.Errorf("its checkpoint: %w", err)
	}
	if s.end.frontier, err = loadFrontier(s.end.Size(), l); err == nil && s.end.frontier.tree() != last.Tree {
		err = errors.New("its hashes do not match its checkpoint")
	}
	return s, err
}

func writeFile(dir, name string, lines ...string) error {
	return renameio.WriteFile(filepath.Join(dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o600, renameio.WithTempDir(dir))
}

// seal returns the end of the log once it covers all that was committed before the call.
func (s *sealer) seal() (end, error) {
	records := s.ledger.LastRecord() // first, so that the entries which they cite are covered too
	entries := s.ledger.Head()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.end.Entries < entries || s.end.Records < records {
		to := s.end.Mark
		to.Entries = max(to.Entries, min(entries, to.Entries+roundRows))
		to.Records = max(to.Records, min(records, to.Records+roundRows))
		if err := s.round(to); err != nil {
			return end{}, err
		}
	}
	return s.end, nil
}

// sealed returns the end of the log as it is.
func (s *sealer) sealed() end {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.end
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
