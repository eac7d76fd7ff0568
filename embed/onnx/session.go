package onnx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	ort "github.com/yalue/onnxruntime_go"
)

// A Graph is an ONNX file and the way to run it.
type Graph struct {
	Path   string
	Inputs []string
	Output string
	Tuned  bool // written for the CPU provider, whose rewrites would slow it down
}

// Inspect describes a graph that was exported from a transformer. Its output
// is the first of those named that it has.
func Inspect(path string, outputs ...string) (Graph, error) {
	have, give, err := ort.GetInputOutputInfo(path)
	if err != nil {
		return Graph{}, err
	}
	g := Graph{Path: path}
	for _, input := range have {
		if !slices.Contains([]string{"input_ids", "token_type_ids", "attention_mask"}, input.Name) {
			return Graph{}, fmt.Errorf("the graph needs an unknown input, %s", input.Name)
		}
		g.Inputs = append(g.Inputs, input.Name)
	}
	for _, g.Output = range outputs {
		if slices.ContainsFunc(give, func(o ort.InputOutputInfo) bool { return o.Name == g.Output }) && len(g.Inputs) > 0 {
			return g, nil
		}
	}
	return Graph{}, fmt.Errorf("the graph does not turn tokens into any of %v", outputs)
}

// A Session is a loaded graph. It is safe for concurrent use.
type Session struct {
	inputs  []string
	closing sync.RWMutex
	session *ort.DynamicAdvancedSession // nil once closed
}

// Open loads a graph on a device.
func Open(g Graph, d Device) (*Session, error) {
	options, err := d.options(!g.Tuned || d != CPU)
	if err != nil {
		return nil, err
	}
	defer func() { _ = options.Destroy() }()
	session, err := ort.NewDynamicAdvancedSession(g.Path, g.Inputs, []string{g.Output}, options)
	if err != nil {
		return nil, err
	}
	return &Session{inputs: g.Inputs, session: session}, nil
}

// options returns session options that the caller must destroy.
func (d Device) options(rewrite bool) (*ort.SessionOptions, error) {
	options, err := ort.NewSessionOptions()
	if err != nil {
		return nil, err
	}
	var level ort.GraphOptimizationLevel = ort.GraphOptimizationLevelDisableAll
	if rewrite {
		level = ort.GraphOptimizationLevelEnableAll
	}
	if err := errors.Join(
		options.SetGraphOptimizationLevel(level),
		options.SetIntraOpNumThreads(1), // a run stays on its caller's thread; texts run side by side instead
		options.SetMemPattern(false),    // or it would keep a plan for every length of text
		options.SetLogSeverityLevel(ort.LoggingLevelFatal),
		d.attach(options),
	); err != nil {
		return nil, errors.Join(err, options.Destroy())
	}
	return options, nil
}

// Run returns the graph's output for one text, flattened. When ctx ends it
// stops at the next operator.
func (s *Session) Run(ctx context.Context, ids, segments []int64) ([]float32, error) {
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.session == nil {
		return nil, errors.New("the model is closed")
	}
	values := make([]ort.Value, len(s.inputs)+1)
	defer func() {
		for _, v := range values {
			if v != nil {
				_ = v.Destroy()
			}
		}
	}()
	inputs, outputs := values[:len(s.inputs)], values[len(s.inputs):]
	for i, name := range s.inputs {
		tensor, err := ort.NewTensor(ort.Shape{1, int64(len(ids))}, input(name, ids, segments))
		if err != nil {
			return nil, err
		}
		inputs[i] = tensor
	}
	if err := s.run(ctx, inputs, outputs); err != nil {
		return nil, err
	}
	output, ok := outputs[0].(*ort.Tensor[float32])
	if !ok {
		return nil, errors.New("the graph's output is not float32")
	}
	return output.GetData(), nil // a copy in Go's memory
}

func input(name string, ids, segments []int64) []int64 {
	switch name {
	case "input_ids":
		return ids
	case "token_type_ids":
		return segments
	case "attention_mask":
		return slices.Repeat([]int64{1}, len(ids))
	}
	positions := make([]int64, len(ids))
	for i := range positions {
		positions[i] = int64(i)
	}
	return positions
}

func (s *Session) run(ctx context.Context, inputs, outputs []ort.Value) error {
	options, err := ort.NewRunOptions()
	if err != nil {
		return err
	}
	terminated := make(chan error, 1)
	stop := context.AfterFunc(ctx, func() { terminated <- options.Terminate() })
	err = s.session.RunWithOptions(inputs, outputs, options)
	if !stop() {
		err = errors.Join(err, <-terminated)
	}
	return errors.Join(err, options.Destroy())
}

// Close waits for runs in progress and frees the session. Later runs fail.
func (s *Session) Close() error {
	s.closing.Lock()
	defer s.closing.Unlock()
	session := s.session
	if s.session = nil; session == nil {
		return nil
	}
	return session.Destroy()
}
