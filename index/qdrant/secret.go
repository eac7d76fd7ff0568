package qdrant

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// A secret names a ledger's collections, and keys the digests in them.
type secret struct {
	Name string `cbor:"name"`
	Key  string `cbor:"key"`
}

var secrets = ledger.Register[secret]{Kind: "qdrant"} // one value, with no name or tenant

// Used reports whether l has ever kept vectors in Qdrant.
func Used(l *ledger.Ledger) bool { return secrets.At(l, l.Head(), "", "") != nil }

func (s *Store) secret() *secret { return secrets.At(s.ledger, s.ledger.Head(), "", "") }

// replaceSecret gives the ledger new collections, unless another node has just
// done so, or needed says no on seeing the last entry of any node.
func (s *Store) replaceSecret(old *secret, needed func(last corpus.Seq) bool) (replaced bool, err error) {
	err = s.ledger.Update(corpus.System, func(tx *ledger.Tx) error {
		now := secrets.Get(tx, "", "")
		if replaced = (now == nil || old != nil && *now == *old) && needed(tx.Now().Seq); replaced {
			secrets.Put(tx, "", "", &secret{Name: rand.Text()[:10], Key: rand.Text()})
		}
		return nil
	})
	return replaced, err
}

func (k *secret) collection(bundle string) string {
	return fmt.Sprintf("dossier-%s-%s", k.Name, bundle)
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
