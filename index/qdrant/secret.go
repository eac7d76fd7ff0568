package qdrant

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"slices"

	"github.com/dossier/dossier/ledger"
)

// A secret names a ledger's collections, and keys the digests in them.
type secret struct {
	Prefix string   `cbor:"prefix"` // of a collection's name; the rest is its bundle
	Key    string   `cbor:"key"`
	Former []string `cbor:"former"` // the prefixes before each Fork
}

var secrets = ledger.Register[secret]{Kind: "qdrant"} // one value, with no name or tenant

// Used reports whether l has ever kept vectors in Qdrant.
func Used(l *ledger.Ledger) bool { return secrets.At(l, l.Head(), "", "") != nil }

func (s *Store) secret() *secret { return secrets.At(s.ledger, s.ledger.Head(), "", "") }

// Fork gives a ledger that has used Qdrant new collections. It leaves the old
// ones alone: a restored backup must not write to those of its original.
func Fork(tx *ledger.Tx) {
	if old := secrets.Get(tx, "", ""); old != nil {
		putSecret(tx, append(slices.Clip(old.Former), old.Prefix))
	}
}

func putSecret(tx *ledger.Tx, former []string) {
	secrets.Put(tx, "", "", &secret{Prefix: "dossier-" + rand.Text()[:10] + "-", Key: rand.Text(), Former: former})
}

// A veil makes the digests of one tenant's names, on one goroutine.
type veil struct {
	mac    hash.Hash
	tenant string
}

func (k *secret) veil(tenant string) veil { return veil{hmac.New(sha256.New, []byte(k.Key)), tenant} }

// of returns 72 bits that stand for a value of a field. A collision would only
// propose a chunk that the node then turns down.
func (v veil) of(field, value string) string {
	text := make([]byte, 0, 128)
	for _, part := range [...]string{v.tenant, field, value} {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	v.mac.Reset()
	v.mac.Write(text)
	return base64.RawURLEncoding.EncodeToString(v.mac.Sum(text[:0])[:9])
}

func (v veil) all(field string, values []string) []string {
	digests := make([]string, len(values))
	for i, value := range values {
		digests[i] = v.of(field, value)
	}
	return digests
}
