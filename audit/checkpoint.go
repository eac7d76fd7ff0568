package audit

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A checkpoint is a signed note that commits to the whole log so far:
//
//	dossier-k3v9q2xw        the name of the key
//	1042                    the number of leaves
//	q9Jx…=                  the root of their Merkle tree (RFC 6962)
//	2026-03-01T09:30:00Z    when it was signed
//
//	— dossier-k3v9q2xw …    the Ed25519 signature
type checkpoint struct {
	tlog.Tree
	time time.Time
}

// A Checkpoint is a signed checkpoint, with the key that checks it.
type Checkpoint struct {
	Note      string `json:"checkpoint" doc:"A signed note. Keep it where this server's operators cannot change it."`
	PublicKey string `json:"public_key"`
}

// Checkpoint returns a checkpoint that covers everything acknowledged so far.
func (a *Auditor) Checkpoint() (Checkpoint, error) {
	end, err := a.sealer.seal()
	return Checkpoint{end.note, a.sealer.public}, err
}

func newKey() (secret, public string, err error) {
	return note.GenerateKey(rand.Reader, "dossier-"+strings.ToLower(rand.Text()[:8]))
}

func (c checkpoint) sign(signer note.Signer) (string, error) {
	text := fmt.Sprintf("%s\n%d\n%s\n%s\n", signer.Name(), c.N, c.Hash, c.time.Format(time.RFC3339))
	signed, err := note.Sign(&note.Note{Text: text}, signer)
	return string(signed), err
}

// openCheckpoint parses a note that one of the public keys has signed.
func openCheckpoint(signed string, publicKeys ...string) (c checkpoint, err error) {
	verifiers := make([]note.Verifier, len(publicKeys))
	for i, key := range publicKeys {
		if verifiers[i], err = note.NewVerifier(strings.TrimSpace(key)); err != nil {
			return c, fmt.Errorf("%.80q is not a public key: %w", key, err)
		}
	}
	n, err := note.Open([]byte(strings.TrimSpace(signed)+"\n"), note.VerifierList(verifiers...))
	if err != nil {
		return c, fmt.Errorf("it is not signed by %s: %w", verifiers[0].Name(), err)
	}
	lines := strings.Split(n.Text, "\n")
	if len(lines) != 5 {
		return c, errMalformed
	}
	if c.N, err = strconv.ParseInt(lines[1], 10, 64); err != nil {
		return c, err
	}
	if c.Hash, err = tlog.ParseHash(lines[2]); err != nil {
		return c, err
	}
	c.time, err = time.Parse(time.RFC3339, lines[3])
	return c, err
}

// A frontier is a Merkle tree in constant space: the last complete subtree of
// each height, which is all that adding a leaf or finding the root reads.
type frontier struct {
	size   int64
	latest [64]tlog.Hash
}

// loadFrontier reads the frontier of a stored tree.
func loadFrontier(size int64, stored tlog.HashReader) (frontier, error) {
	f := frontier{size: size}
	for level := 0; size>>level > 0; level++ {
		if n := size >> level; n&1 == 1 {
			hashes, err := stored.ReadHashes([]int64{tlog.StoredHashIndex(level, n-1)})
			if err != nil {
				return f, err
			}
			f.latest[level] = hashes[0]
		}
	}
	return f, nil
}

// ReadHashes makes f a tlog.HashReader. It never fails.
func (f *frontier) ReadHashes(positions []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(positions))
	for i, position := range positions {
		level, _ := tlog.SplitStoredHashIndex(position)
		hashes[i] = f.latest[level]
	}
	return hashes, nil
}

// add appends a leaf, and returns the hashes that it completes, lowest first.
func (f *frontier) add(leaf []byte) []tlog.Hash {
	hashes, _ := tlog.StoredHashes(f.size, leaf, f)
	copy(f.latest[:], hashes)
	f.size++
	return hashes
}

func (f *frontier) tree() tlog.Tree {
	root, _ := tlog.TreeHash(f.size, f)
	return tlog.Tree{N: f.size, Hash: root}
}
