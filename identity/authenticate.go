package identity

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/ledger"
)

// A Holder is whoever presented a genuine credential.
type Holder struct {
	corpus.Caller
	Limits corpus.Limits // the key's own
}

// Authenticate returns the holder of a key or, unless issuer is nil, of a token.
//
// A genuine credential can still be refused, as a revoked key is. Then both
// results are set, so that the refusal can go on record.
func Authenticate(ctx context.Context, l *ledger.Ledger, issuer *Issuer, credential string) (h Holder, err error) {
	if issuer != nil && strings.Count(credential, ".") == 2 {
		h.Caller, err = issuer.verify(ctx, credential)
	} else {
		h, err = keyHolder(l, credential)
	}
	if err != nil {
		return h, err
	}
	h.TokenGroups = issuer != nil && issuer.config.GroupsClaim != noClaim && issuer.config.serves(h.Tenant)
	h.GroupsUnknown = h.TokenGroups && h.Key != "" && h.Principal != firstUser // whom no token can name
	return h, enabled(ledger.Principals.At(l, l.Head(), h.Tenant, h.Principal), h.Principal)
}

func keyHolder(l *ledger.Ledger, secret string) (Holder, error) {
	now := l.Now()
	id, _, _ := strings.Cut(strings.TrimPrefix(secret, keyPrefix), "_")
	key, hash := ledger.Keys.At(l, now.Seq, "", id), sha256.Sum256([]byte(secret))
	if key == nil || subtle.ConstantTimeCompare(key.Hash, hash[:]) != 1 {
		return Holder{}, corpus.Unauthenticated.Errorf("send a valid key as Authorization: Bearer KEY")
	}
	c := corpus.Caller{Tenant: key.Tenant, Principal: key.Principal, Key: key.ID, Scopes: key.Scopes, Clearance: key.Clearance, Sources: key.Sources}
	return Holder{c, key.Limits}, usable(key, now.Now)
}
