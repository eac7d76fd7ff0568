package onnx

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"

	ort "github.com/yalue/onnxruntime_go"
)

// A Device is where a model runs: "cpu" or "cuda:N".
type Device string

// CPU is the device that always works.
const CPU Device = "cpu"

// DeviceName matches the names that Choose accepts.
var DeviceName = regexp.MustCompile(`^(auto|cpu|cuda(:\d{1,3})?)$`)

var auto struct {
	sync.Once
	device Device
}

// Choose returns the device that name stands for, having checked that it works.
// "auto" is settled once for the process. The runtime must be loaded.
func Choose(name string, log *slog.Logger) (Device, error) {
	const first Device = "cuda:0"
	device := Device(name)
	switch name {
	case "cpu":
		return CPU, nil
	case "auto":
		auto.Do(func() {
			reason := "the CUDA provider works"
			auto.device = first
			if err := first.check(); err != nil {
				auto.device, reason = CPU, err.Error()
			}
			log.Info("chose a device", "device", auto.device, "reason", reason)
		})
		return auto.device, nil
	case "cuda":
		device = first
	}
	if err := device.check(); err != nil {
		return "", fmt.Errorf("%w; name the onnxruntime-gpu library with --runtime, or use --device cpu", err)
	}
	return device, nil
}

// negate is the ONNX model y = -x.
const negate = "\x08\x07\x3a\x32\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg\x12\x01gZ\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01b\x0f\x0a\x01y\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01B\x04\x0a\x00\x10\x0d"

// check loads a model on d. A provider that loads may still lack a driver or a card.
func (d Device) check() error {
	options, err := d.options(false)
	if err == nil {
		defer func() { _ = options.Destroy() }()
		var session *ort.DynamicAdvancedSession
		if session, err = ort.NewDynamicAdvancedSessionWithONNXData([]byte(negate), []string{"x"}, []string{"y"}, options); err == nil {
			return session.Destroy()
		}
	}
	return fmt.Errorf("the CUDA provider does not work on %s: %w", d, err)
}

// attach makes d the preferred provider.
func (d Device) attach(options *ort.SessionOptions) error {
	id, ok := strings.CutPrefix(string(d), "cuda:")
	if !ok {
		return nil
	}
	cuda, err := ort.NewCUDAProviderOptions()
	if err != nil {
		return err
	}
	defer func() { _ = cuda.Destroy() }()
	if err := cuda.Update(map[string]string{"device_id": id}); err != nil {
		return err
	}
	return options.AppendExecutionProviderCUDA(cuda)
}
