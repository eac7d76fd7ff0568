package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dossier/dossier/assemble"
	"github.com/dossier/dossier/corpus"
)

// A tool's budget covers all of its result.
const (
	defaultToolBudget = 2000
	minToolBudget     = 100

	// manifestTokens is kept back for the line that names the manifest: at worst
	// 3 for its label, 7 for the record's number, and 21 for the rest of the id.
	manifestTokens = 31
)

// tools returns an MCP server with the tools of a reader, or of one who also writes.
func (s *Server) tools(writes bool) *mcp.Server {
	m := NewMCPServer()
	m.AddReceivingMiddleware(s.shield)
	addTool(s, m, corpus.Read, &mcp.Tool{
		Name:        "get_context",
		Description: "Search the documents, and your notes, for the passages that best answer a question. The last line names the result's manifest.",
	}, s.contextTool)
	addTool(s, m, corpus.Read, &mcp.Tool{
		Name:        "read_document",
		Description: "Read the current text of a document that get_context cited, a page at a time.",
	}, s.readTool)
	addTool(s, m, corpus.Read, &mcp.Tool{
		Name:        "check_context",
		Description: "Check whether the passages of an earlier get_context still hold. Use it before acting on what you read a while ago.",
	}, s.checkTool)
	if writes {
		addTool(s, m, corpus.Write, &mcp.Tool{
			Name:        "save_note",
			Description: "Save something to remember. get_context finds it from then on. Saving under the same name replaces the text, and keeps the old one as history.",
		}, s.noteTool)
	}
	return m
}

type contextInput struct {
	Query            string        `json:"query" jsonschema:"A whole question, or an exact identifier."`
	Budget           int           `json:"budget,omitempty" jsonschema:"The most tokens that the result may take."`
	Filter           corpus.Filter `json:"filter,omitempty" jsonschema:"Only documents with one of these values of source or meta.NAME. Notes are {\"meta.dossier\": [\"note\"]}."`
	AsOf             string        `json:"as_of,omitempty" jsonschema:"Search the text that applied on this past date, such as 2025-03-01, or at this RFC 3339 time."`
	ExcludeManifests []string      `json:"exclude_manifests,omitempty" jsonschema:"Manifests of results that you still have. Their text is not repeated."`
}

func (contextInput) target() string { return "" }

func (s *Server) contextTool(ctx context.Context, c corpus.Caller, in contextInput) (string, error) {
	req := corpus.Request{Query: in.Query, Budget: in.Budget - manifestTokens, Filter: in.Filter, ExcludeManifests: in.ExcludeManifests}
	if in.AsOf != "" {
		asOf, err := ParseInstant(in.AsOf)
		if err != nil {
			return "", corpus.InvalidRequest.Errorf("as_of: %w", err)
		}
		req.AsOf = &asOf
	}
	reply, err := s.answer(ctx, c, req)
	if errors.Is(err, corpus.BudgetTooSmall) { // its figures are without manifestTokens
		return "", corpus.BudgetTooSmall.Errorf("a budget of %d leaves no room for even an excerpt; try twice that", in.Budget)
	} else if err != nil {
		return "", err
	}
	return cmp.Or(reply.Context, in.nothing()) + "manifest: " + reply.Manifest, nil
}

// nothing words an empty result, which must not claim more than was searched.
func (in contextInput) nothing() string {
	text := "Nothing relevant was found in what you may read"
	if len(in.ExcludeManifests) > 0 {
		text += ", beyond the results that you excluded"
	}
	if len(in.Filter) > 0 || in.AsOf != "" {
		text += ". Without filter and as_of there may be more"
	}
	return text + ".\n"
}

// ParseInstant reads a date, which means its start in UTC, or an RFC 3339 time.
func ParseInstant(text string) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q must be like 2026-03-01 or 2026-03-01T09:30:00Z", text)
}

type readInput struct {
	ID     string `json:"id" jsonschema:"The doc of a passage."`
	Budget int    `json:"budget,omitempty" jsonschema:"The most tokens that the result may take."`
	Offset int    `json:"offset,omitempty" jsonschema:"Where to go on from, as the previous page said."`
}

func (in readInput) target() string { return in.ID }

func (s *Server) readTool(_ context.Context, c corpus.Caller, in readInput) (string, error) {
	d, err := s.Retriever.Document(c, in.ID)
	if errors.Is(err, corpus.NotFound) {
		return "", fmt.Errorf("%w; get_context finds the documents that you may read, and shortens their ids only if its budget is small", err)
	} else if err != nil {
		return "", err
	}
	counter, err := assemble.Tokenizer("")
	if err != nil {
		return "", err
	}
	passage := corpus.Passage{N: 1, Document: d.ID, Title: d.Title, ValidFrom: d.ValidFrom, Flags: d.Flags, Text: d.Text}
	return assemble.Page(counter, passage, in.Offset, in.Budget, func(end int) string {
		return fmt.Sprintf("Revision %d goes on at offset %d.", d.Revision, end)
	})
}

type checkInput struct {
	Manifest string `json:"manifest" jsonschema:"From the last line of get_context's result."`
}

func (in checkInput) target() string { return in.Manifest }

func (s *Server) checkTool(_ context.Context, c corpus.Caller, in checkInput) (string, error) {
	changes, err := s.Retriever.Changes(c, in.Manifest)
	if err != nil {
		return "", err
	}
	if changes.Current {
		return "Current: every passage still holds.", nil
	}
	var text strings.Builder
	text.WriteString("Not current. Call get_context again, and do not rely on these:")
	for _, change := range changes.Changes {
		fmt.Fprintf(&text, "\npassage %d: %s", change.N, change.Reason)
	}
	return text.String(), nil
}

type noteInput struct {
	Name string `json:"name" jsonschema:"A short name with no slash, such as deploy-checklist."`
	Text string `json:"text" jsonschema:"The whole note, in Markdown. Empty to forget it."`
}

func (noteInput) target() string { return "" }

func (s *Server) noteTool(ctx context.Context, c corpus.Caller, in noteInput) (string, error) {
	result, err := s.Writer.Note(ctx, c, in.Name, in.Text)
	return fmt.Sprintf("%s: %s, revision %d", result.ID, result.Status, result.Revision), err
}
