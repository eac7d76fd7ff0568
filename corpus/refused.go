package corpus

// KindRefusal is the kind of record whose body is a Refused, and whose erasable
// detail is a RefusedDetail.
const KindRefusal = "refusal"

// A Refused is the record of a known caller's request that was turned down.
// It holds none of the request's words.
type Refused struct {
	Caller    Caller `json:"caller"`
	Operation string `json:"operation" doc:"The route, such as GET /documents/{id}."`
	Code      Code   `json:"code"`
	Skipped   int    `json:"skipped,omitempty" doc:"How many of this credential's refusals with this code, since the last on record, were only counted."`
}

// A RefusedDetail is what a refusal holds of the request's words.
type RefusedDetail struct {
	Target  string `json:"target,omitempty" doc:"The id in the route's path, if it has one."`
	Message string `json:"message" doc:"What the caller was told."`
}
