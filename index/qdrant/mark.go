package qdrant

import (
	"context"
	"errors"
	"fmt"

	pb "github.com/qdrant/go-client/qdrant"

	"github.com/dossier/dossier/corpus"
)

// A mark says how far a collection has followed the ledger. It is stored as a
// point without a vector, so whatever wipes or restores the others moves it too.
//
// A document with no entry in (confirmed, reach] is shown as it stood at reach.
// The follower raises reach before it writes, and confirmed after.
type mark struct {
	run              string // new whenever a follower starts, or finds a mark that it did not leave
	confirmed, reach corpus.Seq
	fingerprint      string // of the entry at reach
}

// follows reports whether the collection only advanced from earlier to m.
func (m mark) follows(earlier mark) bool {
	return m.run == earlier.run && m.confirmed >= earlier.confirmed
}

// token is what a replacement of m must find in place. It is kept in a field
// that has an index, because Qdrant's strict mode filters on no other.
func (m mark) token() string { return fmt.Sprintf("%s %d %d", m.run, m.confirmed, m.reach) }

func (m mark) payload() map[string]*pb.Value {
	return pb.NewValueMap(map[string]any{
		fieldDocument: m.token(), "run": m.run, "confirmed": int64(m.confirmed), "reach": int64(m.reach), "fingerprint": m.fingerprint,
	})
}

// copiesFor returns the ids of a mark's copies. One shard can be lost alone and
// ids are hashed to shards, so there are enough for each shard to get some.
func copiesFor(shards int) []*pb.PointId {
	ids := make([]*pb.PointId, 1+16*(shards-1))
	for i := range ids {
		ids[i] = pb.NewIDNum(uint64(i))
	}
	return ids
}

// readMark returns what all the copies vouch for. If they differ, it has no run.
func (s shelf) readMark(ctx context.Context, copies []*pb.PointId) (m mark, err error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	points, err := s.client.Get(ctx, &pb.GetPoints{CollectionName: s.name, Ids: copies, WithPayload: pb.NewWithPayload(true)})
	if absent(err) {
		return mark{}, nil
	}
	for i, point := range points {
		p := point.GetPayload()
		switch other := (mark{
			p["run"].GetStringValue(), corpus.Seq(p["confirmed"].GetIntegerValue()),
			corpus.Seq(p["reach"].GetIntegerValue()), p["fingerprint"].GetStringValue(),
		}); {
		case other.confirmed < 0 || other.confirmed > other.reach:
			return mark{}, nil
		case i == 0:
			m = other
		case other != m:
			m.run, m.confirmed = "", min(m.confirmed, other.confirmed)
			if other.reach > m.reach {
				m.reach, m.fingerprint = other.reach, other.fingerprint
			}
		}
	}
	if len(points) < len(copies) {
		m.run, m.confirmed = "", 0
	}
	return m, err
}

// putMark writes m, whatever was there.
func (s shelf) putMark(ctx context.Context, copies []*pb.PointId, m mark) error {
	points := make([]*pb.PointStruct, len(copies))
	for i, id := range copies {
		points[i] = &pb.PointStruct{Id: id, Vectors: pb.NewVectorsMap(nil), Payload: m.payload()}
	}
	return s.upsert(ctx, points, nil)
}

var errMoved = errors.New("the collection was wiped, restored or written by another node meanwhile")

// swapMark replaces old by next, or fails with errMoved.
func (s shelf) swapMark(ctx context.Context, copies []*pb.PointId, old, next mark) error {
	err := applied(ctx, s.client.SetPayload, &pb.SetPayloadPoints{
		CollectionName: s.name, Payload: next.payload(), Wait: new(true), Ordering: ordered,
		PointsSelector: pb.NewPointsSelectorFilter(&pb.Filter{Must: []*pb.Condition{pb.NewMatchKeyword(fieldDocument, old.token())}}),
	})
	if err != nil {
		return err
	}
	now, err := s.readMark(ctx, copies)
	if err == nil && now != next {
		return errMoved
	}
	return err
}

// fingerprint returns the fingerprint of entry seq, or "" if the node has none.
func (s *Store) fingerprint(seq corpus.Seq) (string, error) {
	if seq > s.ledger.Head() {
		return "", nil
	}
	digest, err := s.ledger.Fingerprint(seq)
	return fmt.Sprintf("%x", digest), err
}
