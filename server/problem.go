package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/dossier/dossier/corpus"
)

// A Problem is a refusal in the form of RFC 9457.
type Problem struct {
	Title  string      `json:"title"`
	Status int         `json:"status"`
	Code   corpus.Code `json:"code" doc:"Stable: switch on this."`
	Detail string      `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus and ContentType tell huma how to write p.
func (p *Problem) GetStatus() int            { return p.Status }
func (p *Problem) ContentType(string) string { return "application/problem+json" }

// The codes that only the transport gives.
const (
	internalError corpus.Code = "internal_error"
	cancelled     corpus.Code = "cancelled"
)

var statuses = map[corpus.Code]int{
	corpus.Unauthenticated:     http.StatusUnauthorized,
	corpus.Forbidden:           http.StatusForbidden,
	corpus.NotFound:            http.StatusNotFound,
	corpus.TooLarge:            http.StatusRequestEntityTooLarge,
	corpus.InvalidRequest:      http.StatusUnprocessableEntity,
	corpus.UnreadableFile:      http.StatusUnprocessableEntity,
	corpus.BudgetTooSmall:      http.StatusUnprocessableEntity,
	corpus.UnmatchedSection:    http.StatusUnprocessableEntity,
	corpus.UnknownPrincipal:    http.StatusUnprocessableEntity,
	corpus.Conflict:            http.StatusConflict,
	corpus.BundleMismatch:      http.StatusConflict,
	corpus.NotValidated:        http.StatusConflict,
	corpus.LegalHold:           http.StatusConflict,
	corpus.RateLimited:         http.StatusTooManyRequests,
	corpus.Overloaded:          http.StatusServiceUnavailable,
	corpus.IndexBehind:         http.StatusServiceUnavailable,
	corpus.EmbedderUnavailable: http.StatusServiceUnavailable,
	corpus.LedgerUnavailable:   http.StatusServiceUnavailable,
	corpus.IssuerUnavailable:   http.StatusServiceUnavailable,
	corpus.QdrantUnavailable:   http.StatusServiceUnavailable,
	cancelled:                  http.StatusRequestTimeout,
	internalError:              http.StatusInternalServerError,
}

// Statuses returns the HTTP status of every refusal.
func Statuses() map[corpus.Code]int { return maps.Clone(statuses) }

func newProblem(code corpus.Code, detail string) *Problem {
	return &Problem{http.StatusText(statuses[code]), statuses[code], code, detail}
}

// refuse turns an error into the problem that the caller sees. An error without
// a code is our fault, and its text is for the log alone.
func (s *Server) refuse(ctx context.Context, err error) *Problem {
	code := corpus.CodeOf(err)
	switch {
	case code != "":
		trace.SpanFromContext(ctx).SetAttributes(attribute.String("dossier.refusal", string(code)))
		return noted(ctx, newProblem(code, err.Error()))
	case errors.Is(err, context.Canceled):
		return newProblem(cancelled, "the request was cancelled")
	}
	s.log.ErrorContext(ctx, "a request failed", "cause", err, "trace", traceID(ctx))
	return noted(ctx, newProblem(internalError, "the server failed; its log has the cause"))
}

// transportProblem words what huma or echo refused before any handler ran.
func transportProblem(status int, message string, causes ...error) *Problem {
	var details []string
	for _, cause := range causes[:min(len(causes), 5)] {
		if d, ok := errors.AsType[*huma.ErrorDetail](cause); ok { // its Value would repeat the body
			details = append(details, fmt.Sprintf("%.200s: %.200s", d.Location, d.Message))
		} else if cause != nil {
			details = append(details, cause.Error())
		}
	}
	p := newProblem(corpus.InvalidRequest, cmp.Or(strings.Join(details, "; "), message))
	switch status {
	case http.StatusNotFound:
		p = newProblem(corpus.NotFound, "there is no such route; /openapi.json lists them, and a slash in an id must be sent as %2F")
	case http.StatusMethodNotAllowed:
		p.Title, p.Status, p.Detail = http.StatusText(status), status, "the route takes another method; the Allow header lists them"
	}
	return p
}

func init() {
	huma.ValidateStrictCasing = true // or "Deny" would replace "deny"
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		return transportProblem(status, message, causes...)
	}
	huma.NewErrorWithContext = func(ctx huma.Context, status int, message string, causes ...error) huma.StatusError {
		p := transportProblem(status, message, causes...)
		if ctx == nil {
			return p
		}
		return noted(ctx.Context(), p)
	}
}

// echoProblem writes the errors that reach echo: unknown routes and panics.
func (s *Server) echoProblem(err error, c echo.Context) {
	var p *Problem
	if e, ok := errors.AsType[*echo.HTTPError](err); ok {
		p = transportProblem(e.Code, fmt.Sprint(e.Message))
	} else {
		p = s.refuse(c.Request().Context(), err)
	}
	if !c.Response().Committed {
		c.Response().Header().Set(echo.HeaderContentType, p.ContentType(""))
		_ = c.JSON(p.Status, p) // the client has gone
	}
}
