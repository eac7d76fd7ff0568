package server

import (
	"context"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/identity"
)

// A NewKey is the only sight of a key.
type NewKey struct {
	ID  string `json:"id"`
	Key string `json:"key"`
}

func (s *Server) mountIdentity(context.Context) error {
	route(s, op{"put-principal", "PUT /principals/{id}", needs(corpus.Admin), "Create or change a user or a group"},
		func(_ context.Context, c corpus.Caller, in *struct {
			ID   string `path:"id"`
			Body identity.PrincipalChange
		}) (corpus.Principal, error) {
			return identity.PutPrincipal(s.Ledger, c, in.ID, in.Body)
		})

	route(s, op{"create-key", "POST /keys", needs(corpus.Admin), "Create a key"},
		func(_ context.Context, c corpus.Caller, in *struct{ Body identity.KeyRequest }) (out NewKey, err error) {
			out.ID, out.Key, err = identity.CreateKey(s.Ledger, c, in.Body)
			return out, err
		})

	register(s, op{"revoke-key", "DELETE /keys/{id}", needs(corpus.Admin), "Revoke a key"},
		func(_ context.Context, c corpus.Caller, in *byID) (*struct{}, error) {
			return nil, identity.RevokeKey(s.Ledger, c, in.ID)
		})
	return nil
}
