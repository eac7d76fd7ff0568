package server

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/dossier/dossier/audit"
	"github.com/dossier/dossier/corpus"
)

// A ReceiptList is a tenant's erasures, oldest first.
type ReceiptList struct {
	Erasures []*audit.Receipt `json:"erasures"`
}

// A HoldList is the holds in force.
type HoldList struct {
	Holds []*audit.Hold `json:"holds"`
}

// Retention says how long a tenant's past is kept.
type Retention struct {
	Period string `json:"period" doc:"Such as 90d or 7y; 0 keeps everything."`
}

// erased is 202 if another store held the subject: its files are out of reach.
type erased struct {
	Status int
	Body   *audit.Receipt
}

// mountCustody serves the routes that decide what is kept.
func (s *Server) mountCustody() {
	a, admin, overseer := s.Auditor, needs(corpus.Admin), needs(corpus.Admin, corpus.Audit)
	register(s, op{"erase", "POST /erasures", admin, "Erase a document, or a user's queries, from the data folder"},
		func(ctx context.Context, c corpus.Caller, in *struct{ Body audit.Subject }) (*erased, error) {
			r, err := a.Erase(ctx, c, in.Body)
			if err == nil && len(r.Stores) > 0 {
				return &erased{http.StatusAccepted, r}, nil
			}
			return &erased{http.StatusOK, r}, err
		})
	replies := s.OpenAPI().Paths["/erasures"].Post.Responses
	replies["202"] = &huma.Response{Description: "Erased, but another store's files are out of reach", Content: replies["200"].Content}

	route(s, op{"list-erasures", "GET /erasures", overseer, "List the receipts of erasures"},
		func(_ context.Context, c corpus.Caller, _ *struct{}) (ReceiptList, error) {
			return ReceiptList{a.Receipts(c.Tenant)}, mayOversee(c)
		})

	route(s, op{"place-hold", "POST /holds", admin, "Keep a document, or a user's records, from erasure and expiry"},
		func(_ context.Context, c corpus.Caller, in *struct{ Body audit.HoldRequest }) (*audit.Hold, error) {
			return a.Hold(c, in.Body)
		})

	route(s, op{"list-holds", "GET /holds", overseer, "List the legal holds in force"},
		func(_ context.Context, c corpus.Caller, _ *struct{}) (HoldList, error) {
			return HoldList{a.Holds(c.Tenant)}, mayOversee(c)
		})

	register(s, op{"release-hold", "DELETE /holds/{id}", admin, "Release a legal hold"},
		func(_ context.Context, c corpus.Caller, in *byID) (*struct{}, error) { return nil, a.Release(c, in.ID) })

	retention := func(c corpus.Caller) Retention { return Retention{cmp.Or(spell(a.Retention(c.Tenant)), "0")} }
	route(s, op{"get-retention", "GET /retention", overseer, "Show how long the past is kept"},
		func(_ context.Context, c corpus.Caller, _ *struct{}) (Retention, error) { return retention(c), nil })

	route(s, op{"set-retention", "PUT /retention", admin, "Set how long the past is kept"},
		func(_ context.Context, c corpus.Caller, in *struct{ Body Retention }) (Retention, error) {
			var period time.Duration
			if err := setDuration(&period, "period", &in.Body.Period); err != nil {
				return Retention{}, err
			}
			err := a.SetRetention(c, period)
			return retention(c), err
		})

	route(s, op{"expire", "POST /retention/run", admin, "Expire now what the daily pass would"},
		func(ctx context.Context, c corpus.Caller, _ *struct{}) (audit.Expiry, error) { return a.Expire(ctx, c) })

	register(s, op{"get-backup", "GET /backup", needs(corpus.Operate), "Download a consistent copy of the ledger, as a gzipped tar. Needs scope admin too, and no cap"}, s.backup)

	route(s, op{"confirm-restore", "POST /restore/confirm", needs(corpus.Operate), "Let a restored ledger serve"},
		func(_ context.Context, c corpus.Caller, _ *struct{}) (*audit.Epoch, error) { return a.Confirm(c) })
}

// mayOversee refuses the lists of erasures and holds to a capped key, since they name
// documents of every source and classification. Any auditor sees such names.
func mayOversee(c corpus.Caller) error {
	if c.Capped() && !c.May(corpus.Audit) {
		return corpus.Forbidden.Errorf("listing erasures and holds needs scope audit, or a key with no cap on clearance or sources")
	}
	return nil
}

func (s *Server) backup(ctx context.Context, c corpus.Caller, _ *struct{}) (*huma.StreamResponse, error) {
	b, err := s.Auditor.Backup(ctx, c)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(reply huma.Context) {
		defer b.Close()
		reply.SetHeader("Content-Type", "application/gzip")
		if err := b.Archive(reply.BodyWriter()); err != nil {
			s.log.ErrorContext(ctx, "a backup was cut short", "cause", err)
			panic(http.ErrAbortHandler) // so that the client sees a failure, not a short file
		}
	}}, nil
}

// Restore makes dir a data folder from a backup. See audit.Restore.
func Restore(ctx context.Context, archive io.Reader, dir, postgres string, t audit.Trust) (*audit.Epoch, error) {
	return audit.Restore(ctx, archive, dir, postgres, t, saveAdminKey(dir))
}
