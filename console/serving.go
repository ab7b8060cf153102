package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/serving/api"
)

const (
	// The serving figures cover window, and are sampled every sampleEvery.
	window         = time.Minute
	sampleEvery    = 10 * time.Second
	scrapeTimeout  = 5 * time.Second
	explainTimeout = time.Minute
	maxReplyBytes  = 16 << 20
	metricPrefix   = "feeder_serve_"
)

// Serving is the console's way to one feeder-serve.
type Serving struct {
	// URL is the base URL, and Token goes only with a request to explain.
	URL    string
	Token  config.Secret
	Scenes []string
	// Client must not follow redirects.
	Client *http.Client

	mu      sync.Mutex
	samples []sample
}

func (s *Serving) scenes() []string {
	if s == nil {
		return nil
	}
	return s.Scenes
}

// A sample is one reading of /metrics.
type sample struct {
	at time.Time
	// process tells replicas and restarts apart, as each counts from zero.
	process string
	// values has each counter and gauge, and each histogram's _sum and _count.
	values map[series]float64
}

// A series is a metric's name without its prefix, its scene, and its one other label.
// Those of a metric with more labels are added up.
type series struct{ name, scene, label string }

// Watch keeps samples until ctx ends, so that the first page to be opened already has a window.
func (s *Serving) Watch(ctx context.Context) {
	for ticks := time.Tick(sampleEvery); ; {
		_, _, _ = s.read(ctx) // a page makes its own reading, and shows that one's error
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// read returns a new sample, and the oldest in the window of the same process, or a zero one.
func (s *Serving) read(ctx context.Context) (now, before sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	body, err := s.call(ctx, http.MethodGet, "/metrics", nil)
	if err != nil {
		return now, before, err
	}
	if now, err = parseSample(body); err != nil {
		return now, before, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.samples = slices.DeleteFunc(s.samples, func(old sample) bool { return now.at.Sub(old.at) > window+time.Second })
	if i := slices.IndexFunc(s.samples, func(old sample) bool { return old.process == now.process }); i >= 0 {
		before = s.samples[i]
	}
	if !slices.ContainsFunc(s.samples, func(old sample) bool { return old.process == now.process && now.at.Sub(old.at) < sampleEvery/2 }) {
		s.samples = append(s.samples, now)
	}
	return now, before, nil
}

func parseSample(text []byte) (sample, error) {
	s := sample{at: time.Now(), values: map[series]float64{}}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	for _, m := range families["target_info"].GetMetric() {
		s.process = fmt.Sprint(m.GetLabel())
	}
	for name, family := range families {
		name, ours := strings.CutPrefix(name, metricPrefix)
		if !ours {
			continue
		}
		for _, m := range family.GetMetric() {
			at := series{name: name}
			for _, label := range m.GetLabel() {
				if label.GetName() == "scene" {
					at.scene = label.GetValue()
				} else if at.label == "" {
					at.label = label.GetValue()
				}
			}
			if h := m.GetHistogram(); h != nil {
				s.values[series{name + "_sum", at.scene, at.label}] += h.GetSampleSum()
				s.values[series{name + "_count", at.scene, at.label}] += float64(h.GetSampleCount())
			} else {
				s.values[at] += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	if err != nil || len(s.values) == 0 {
		return s, errors.New("its /metrics are not those of feeder-serve")
	}
	return s, nil
}

func (s *Serving) recommend(ctx context.Context, request api.Request) (page api.Response, err error) {
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return page, err
	}
	if body, err = s.call(ctx, http.MethodPost, api.Path, body); err != nil {
		return page, err
	}
	if json.Unmarshal(body, &page) != nil || page.Step == "" {
		return api.Response{}, errors.New("the answer is not that of feeder-serve")
	}
	return page, nil
}

// call returns the body of a 200. No error has the URL, which may hold credentials.
func (s *Serving) call(ctx context.Context, method, path string, body []byte) (_ []byte, err error) {
	defer func() { err = fault.WithoutURL(err) }()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(s.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
		if !s.Token.IsZero() {
			request.Header.Set("Authorization", "Bearer "+s.Token.Reveal())
		}
	}
	reply, err := s.Client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes)); err != nil || reply.StatusCode == http.StatusOK {
		return body, err
	}
	var failure api.Failure
	_ = json.Unmarshal(body, &failure) // a proxy's page has no such field, and the status must do
	message := strings.TrimSuffix(fmt.Sprintf("%s answered %d: %s", path, reply.StatusCode, failure.Error), ": ")
	if !s.Token.IsZero() {
		message = strings.ReplaceAll(message, s.Token.Reveal(), s.Token.String()) // a gateway may quote what it refuses
	}
	return nil, errors.New(message)
}
