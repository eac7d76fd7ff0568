package ledger

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// ErrAltered means that stored bytes no longer match their digest.
var ErrAltered = errors.New("its bytes do not match their digest")

var errBodyMissing = errors.New("its body is missing")

// A Sealed value is stored as
//
//	Body   = 16 bytes of salt, then the value in CBOR
//	Digest = SHA-256(Body)
//
// Erasing it drops the Body and keeps the Digest.
type Sealed struct {
	Body   []byte `json:"body"`
	Digest []byte `json:"digest"`
}

const saltSize = 16

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic, Time: cbor.TimeRFC3339Nano, ShortestFloat: cbor.ShortestFloat16}.UserBufferEncMode())
	decoding = must(cbor.DecOptions{MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, UTF8: cbor.UTF8DecodeInvalid}.DecMode())
)

// Seal encodes v.
func Seal(v any) Sealed {
	body := bytes.NewBuffer(make([]byte, saltSize, 256))
	rand.Read(body.Bytes())
	if err := encoding.MarshalToBuffer(v, body); err != nil {
		panic(err) // only our own types are stored
	}
	digest := sha256.Sum256(body.Bytes())
	return Sealed{body.Bytes(), digest[:]}
}

// Erased reports whether only the digest is left.
func (s Sealed) Erased() bool { return s.Body == nil }

// Check returns ErrAltered if s has a body other than the one that was sealed.
func (s Sealed) Check() error {
	if digest := sha256.Sum256(s.Body); !s.Erased() && (len(s.Body) < saltSize || !bytes.Equal(digest[:], s.Digest)) {
		return ErrAltered
	}
	return nil
}

// Open checks s, which must not be erased, and decodes it into v.
func (s Sealed) Open(v any) error {
	if err := s.Check(); err != nil {
		return err
	}
	return decoding.Unmarshal(s.Body[saltSize:], v)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
