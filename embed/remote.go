package embed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/sync/semaphore"

	"github.com/dossier/dossier/corpus"
)

// keyVariable names the environment variable that holds an endpoint's API key.
const keyVariable = "DOSSIER_EMBEDDING_KEY"

const (
	remoteBatch   = 32       // texts in a request: the most that TEI takes by default
	remoteWorkers = 4        // requests for passages at once: TEI turns queries away once it has 16 in hand
	remoteRetries = 5        // of a request that fails, as opposed to one that is told to wait
	maxReply      = 64 << 20 // bytes

	// Time allowed for a request, retries included.
	queryPatience = 10 * time.Second
	batchPatience = 5 * time.Minute
)

// remote is an embedder behind an OpenAI-compatible API. Many servers cut a
// long text without a word, so it counts tokens itself and never sends one.
type remote struct {
	reader
	url, key string
	client   *http.Client
	bulk     *semaphore.Weighted // of remoteWorkers
	width    int
}

func openRemote(ctx context.Context, model corpus.Model, o Options) (*remote, error) {
	base, err := url.Parse(model.Endpoint)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, corpus.InvalidRequest.Errorf("the endpoint is not an http or https URL")
	case base.User != nil:
		return nil, corpus.InvalidRequest.Errorf("the endpoint is kept on record, so it may hold no password: set %s", keyVariable)
	case model.Name == "":
		return nil, corpus.InvalidRequest.Errorf("an endpoint needs the name of a model")
	}
	f, err := openFiles(ctx, cmp.Or(model.Tokenizer, model.Name), o)
	if err != nil {
		return nil, fmt.Errorf("an endpoint needs the name or folder of its model's tokenizer: %w", err)
	}
	model.Tokenizer = f.Name
	e := &remote{
		url: base.JoinPath("embeddings").String(), key: os.Getenv(keyVariable),
		client: retryablehttp.NewClient().HTTPClient, bulk: semaphore.NewWeighted(remoteWorkers),
	}
	e.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if e.reader, err = f.reader(ctx, model, ""); err != nil {
		return nil, err
	}
	if e.width, err = e.measure(ctx); err != nil {
		return nil, err
	}
	// The weights are out of sight: only a bundle's probes notice when they change.
	return e, e.identify(e.width, digest("remote", model.Name, f.version))
}

// measure returns the width of the endpoint's vectors, having checked that it
// reads to the end of the longest text: a server's limit may be below its model's.
func (e *remote) measure(ctx context.Context) (int, error) {
	full := strings.Repeat("a ", e.limit()-1)
	vectors, tokens, err := e.post(ctx, []string{full + "of", full + "in"}, batchPatience)
	if err != nil {
		return 0, err
	}
	// A GPU may give one text two slightly different vectors, so equality is not enough.
	if slices.Equal(vectors[0], vectors[1]) || tokens > 0 && tokens < 2*e.Count(full+"of") {
		return 0, fmt.Errorf("the endpoint cuts a text of %d tokens: raise its limit, or lower max_seq_length in a copy of the tokenizer's folder", e.spec.MaxTokens)
	}
	return len(vectors[0]), nil
}

func (e *remote) Device() string { return "remote" }

func (e *remote) Close() error {
	e.client.CloseIdleConnections()
	return nil
}

func (e *remote) Query(ctx context.Context, text string) ([]float32, error) {
	vectors := make([][]float32, 1)
	err := e.embed(ctx, vectors, []string{e.cut(e.queryPrefix + text)}, queryPatience)
	return vectors[0], failure(ctx, e.spec.Model.Name, err)
}

// cut returns as much of text as fits the model.
func (e *remote) cut(text string) string {
	if e.Count(text) <= e.limit() {
		return text
	}
	upTo := func(n int) string {
		for n > 0 && !utf8.RuneStart(text[n]) {
			n--
		}
		return text[:n]
	}
	// Counts do not always rise with length, but the search ends just past a length that fits.
	return upTo(sort.Search(len(text), func(n int) bool { return e.Count(upTo(n)) > e.limit() }) - 1)
}

func (e *remote) Passages(ctx context.Context, texts []string) ([][]float32, error) {
	inputs := make([]string, len(texts))
	for i, text := range texts {
		if _, err := e.passage(text); err != nil {
			return nil, failure(ctx, e.spec.Model.Name, err)
		}
		inputs[i] = e.passagePrefix + text
	}
	vectors, batches := make([][]float32, len(texts)), slices.Collect(slices.Chunk(inputs, remoteBatch))
	err := each(ctx, len(batches), remoteWorkers, func(ctx context.Context, i int) error {
		if err := e.bulk.Acquire(ctx, 1); err != nil {
			return err
		}
		defer e.bulk.Release(1)
		return e.embed(ctx, vectors[i*remoteBatch:], batches[i], batchPatience)
	})
	if err != nil {
		return nil, failure(ctx, e.spec.Model.Name, err)
	}
	return vectors, nil
}

// embed stores the vectors of texts at the start of out.
func (e *remote) embed(ctx context.Context, out [][]float32, texts []string, patience time.Duration) error {
	vectors, _, err := e.post(ctx, texts, patience)
	if err != nil {
		return err
	}
	for i, v := range vectors {
		if len(v) != e.width {
			return fmt.Errorf("the endpoint returned %d dimensions, and before that %d", len(v), e.width)
		}
		if out[i], err = unit(v, e.spec.Dimensions); err != nil {
			return err
		}
	}
	return nil
}

// post returns the endpoint's vectors in the order of texts, and how many tokens
// it says that it read, if it does.
func (e *remote) post(ctx context.Context, texts []string, patience time.Duration) (_ [][]float32, tokens int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	body, err := json.Marshal(map[string]any{"model": e.spec.Model.Name, "input": texts, "encoding_format": "float"})
	if err != nil {
		return nil, 0, err
	}
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, e.url, body)
	if err != nil {
		return nil, 0, err
	}
	req.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		req.Header.Set("Authorization", "Bearer "+e.key)
	}
	resp, err := e.send(req)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		// Callers see this error, and the body may quote the key or the text.
		return nil, 0, fmt.Errorf("the endpoint answered %d %s: check its log, the model's name and %s",
			resp.StatusCode, http.StatusText(resp.StatusCode), keyVariable)
	}
	return decodeVectors(io.LimitReader(resp.Body, maxReply), len(texts))
}

// send retries after a network error or a 5xx a few times, and after a 429 for as
// long as req's context lasts: a full queue or a limit by the minute outlasts a
// few tries, and TEI does not say how long to wait. It obeys those that do.
func (e *remote) send(req *retryablehttp.Request) (*http.Response, error) {
	failures, busy := 0, false
	client := &retryablehttp.Client{
		HTTPClient: e.client, ErrorHandler: retryablehttp.PassthroughErrorHandler,
		RetryMax: math.MaxInt, RetryWaitMin: 100 * time.Millisecond, RetryWaitMax: 2 * time.Second,
		Backoff: func(least, most time.Duration, try int, resp *http.Response) time.Duration {
			return max(least, retryablehttp.DefaultBackoff(least, most, try, resp)) // Retry-After may be 0
		},
		CheckRetry: func(ctx context.Context, resp *http.Response, err error) (bool, error) {
			if busy = err == nil && resp.StatusCode == http.StatusTooManyRequests; !busy {
				failures++
			}
			retry, err := retryablehttp.DefaultRetryPolicy(ctx, resp, err)
			return retry && failures <= remoteRetries, err
		},
	}
	resp, err := client.Do(req)
	if err == nil {
		return resp, nil
	} else if busy {
		return nil, errors.New("the endpoint went on answering 429 Too Many Requests")
	}
	// Callers are not told where it is. Nor is the cause wrapped: its deadline is not theirs.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return nil, errors.New("the endpoint did not answer: " + err.Error())
}

func decodeVectors(body io.Reader, n int) (_ [][]float32, tokens int, _ error) {
	var reply struct {
		Data []struct {
			Index     uint
			Embedding []*float32 // null is how some servers write NaN
		}
		Usage struct {
			Tokens int `json:"prompt_tokens"`
		}
	}
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return nil, 0, errors.New("the endpoint's reply is not a list of embeddings: " + err.Error())
	}
	vectors := make([][]float32, n)
	for _, item := range reply.Data {
		if item.Index >= uint(n) || slices.Contains(item.Embedding, nil) {
			continue
		}
		vectors[item.Index] = make([]float32, len(item.Embedding))
		for i, x := range item.Embedding {
			vectors[item.Index][i] = *x
		}
	}
	if len(reply.Data) != n || slices.ContainsFunc(vectors, func(v []float32) bool { return len(v) == 0 }) {
		return nil, 0, errors.New("the endpoint did not return one vector of numbers for each text")
	}
	return vectors, reply.Usage.Tokens, nil
}
