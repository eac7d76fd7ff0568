package qdrant

import (
	"fmt"
	"slices"

	pb "github.com/qdrant/go-client/qdrant"

	"github.com/dossier/dossier/corpus"
	"github.com/dossier/dossier/entitle"
	"github.com/dossier/dossier/freshness"
	"github.com/dossier/dossier/index"
)

// The fields of a point's payload. The first five hold digests.
const (
	fieldTenant   = "tenant"
	fieldDocument = "document"
	fieldValues   = "values" // its source, and each value of its metadata
	fieldDeny     = "deny"   // of all the labels over it
	fieldAllow    = "allow"  // allow0 to allow2: each allow list over it, or unlimited
	fieldLevel    = "level"  // the rank of the highest classification over it
	fieldFrom     = "from"   // it applies in [from, to)
	fieldTo       = "to"
	fieldEntry    = "entry"   // of its revision
	fieldWritten  = "written" // the entry as of which all this was true
	fieldEmbedder = "embedder"
	fieldChunking = "chunking"
)

// A caller must match every allow list over a chunk, and a filter has a fixed
// number of conditions. Lists after the first few are left to the node.
var allowFields = [...]string{fieldAllow + "0", fieldAllow + "1", fieldAllow + "2"}

const unlimited = "*" // stands in for an allow list that is not there

// chunkBits is the room in a point's id for its number in the revision, which
// has no more chunks than bytes. The ids of entry 0 are for marks.
const chunkBits = 25

func idOf(at index.Place) *pb.PointId { return pb.NewIDNum(uint64(at.Entry)<<chunkBits | uint64(at.N)) }

func placeOf(id *pb.PointId) index.Place {
	return index.Place{Entry: corpus.Seq(id.GetNum() >> chunkBits), N: int(id.GetNum() % (1 << chunkBits))}
}

// A term is a revision, and the time at which it stops being current.
type term struct {
	*corpus.Revision
	end corpus.Time
}

// terms returns the revisions of h that are current at m, or will be unless a
// later entry says otherwise.
func terms(h *corpus.History, m corpus.Moment) (list []term) {
	times := []corpus.Time{m.Now, corpus.Forever}
	for t := range freshness.Boundaries(h) {
		if t > m.Now {
			times = append(times, t)
		}
	}
	slices.Sort(times)
	times = slices.Compact(times)
	for i, t := range times[:len(times)-1] {
		r, standing := freshness.Applies(h, corpus.Moment{Seq: m.Seq, Now: t}.Present())
		if standing != freshness.Current {
			continue
		}
		if len(list) == 0 || list[len(list)-1].Revision != r {
			list = append(list, term{Revision: r})
		}
		list[len(list)-1].end = times[i+1]
	}
	return list
}

// payload describes chunk c of a term, as of entry seq.
func payload(v veil, b *corpus.Bundle, h *corpus.History, t term, c *corpus.Chunk, seq corpus.Seq) map[string]*pb.Value {
	guard := entitle.GuardOf(h, t.Revision, t.Revision, seq)
	values := []string{v.of("source", t.Source)}
	for name, value := range t.Meta {
		values = append(values, v.of(corpus.MetaPrefix+name, value))
	}
	p := map[string]*pb.Value{
		fieldTenant:   pb.NewValueString(v.of(fieldTenant, "")),
		fieldDocument: pb.NewValueString(v.of(fieldDocument, h.ID)),
		fieldValues:   keywords(values),
		fieldLevel:    pb.NewValueInt(int64(guard.Level(c).Rank())),
		fieldFrom:     pb.NewValueInt(int64(t.From)),
		fieldTo:       pb.NewValueInt(int64(t.end)),
		fieldEntry:    pb.NewValueInt(int64(t.Entry)),
		fieldWritten:  pb.NewValueInt(int64(seq)),
		fieldEmbedder: pb.NewValueString(b.Embedder.Version),
		fieldChunking: pb.NewValueString(fmt.Sprintf("%d/%d", b.Chunking.Version, b.Chunking.MaxTokens)),
	}
	var deny []string
	free := allowFields[:]
	for label := range guard.Labels(c) {
		deny = slices.AppendSeq(deny, entitle.Denied(label))
		if label.Allow != nil && len(free) > 0 {
			p[free[0]], free = keywords(v.all("principal", label.Allow)), free[1:]
		}
	}
	for _, field := range free {
		p[field] = pb.NewValueString(unlimited)
	}
	p[fieldDeny] = keywords(v.all("principal", deny))
	return p
}

// filter matches the points that pass both g and g at its present.
func filter(v veil, g index.Gate) *pb.Filter {
	names := v.all("principal", g.Rights.Names)
	f := &pb.Filter{
		Must: []*pb.Condition{
			pb.NewMatchKeyword(fieldTenant, v.of(fieldTenant, "")),
			atMost(fieldLevel, int64(g.Rights.Clearance.Rank())),
			atMost(fieldFrom, g.Moment.AsOf),
		},
		MustNot: []*pb.Condition{
			atMost(fieldTo, g.Moment.Now),
			pb.NewMatchKeywords(fieldDeny, slices.Concat(names, v.all("principal", g.Rights.Dormant))...),
		},
	}
	names = append(names, unlimited)
	for _, field := range allowFields {
		f.Must = append(f.Must, pb.NewMatchKeywords(field, names...))
	}
	if g.Moment.Known < g.Moment.Seq {
		f.Must = append(f.Must, atMost(fieldEntry, g.Moment.Known))
	}
	if len(g.Rights.Sources) > 0 {
		f.Must = append(f.Must, pb.NewMatchKeywords(fieldValues, v.all("source", g.Rights.Sources)...))
	}
	for field, values := range g.Filter {
		f.Must = append(f.Must, pb.NewMatchKeywords(fieldValues, v.all(field, values)...))
	}
	return f
}

// indexes returns a payload index for each field that a filter names. Only the
// fields that divide the corpus among callers get links of their own in the graph.
func indexes() (list []*pb.CreateFieldIndexCollection) {
	for _, field := range append(allowFields[:], fieldTenant, fieldValues, fieldDeny, fieldDocument) {
		linked := field == fieldTenant || field == fieldValues || field == allowFields[0]
		list = append(list, &pb.CreateFieldIndexCollection{
			FieldName: field, FieldType: pb.FieldType_FieldTypeKeyword.Enum(),
			FieldIndexParams: pb.NewPayloadIndexParamsKeyword(&pb.KeywordIndexParams{IsTenant: new(field == fieldTenant), EnableHnsw: &linked}),
		})
	}
	for _, field := range []string{fieldLevel, fieldFrom, fieldTo, fieldEntry, fieldWritten} {
		list = append(list, &pb.CreateFieldIndexCollection{
			FieldName: field, FieldType: pb.FieldType_FieldTypeInteger.Enum(),
			FieldIndexParams: pb.NewPayloadIndexParamsInt(&pb.IntegerIndexParams{Lookup: new(field == fieldEntry), Range: new(true), EnableHnsw: new(false)}),
		})
	}
	return list
}

// atMost compares in float64, which has every microsecond until the year 2255.
func atMost[T ~int64](field string, limit T) *pb.Condition {
	return pb.NewRange(field, &pb.Range{Lte: new(float64(limit))})
}

func keywords(list []string) *pb.Value {
	values := make([]*pb.Value, len(list))
	for i, s := range list {
		values[i] = pb.NewValueString(s)
	}
	return pb.NewValueFromList(values...)
}
