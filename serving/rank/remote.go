package rank

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/serving/api"
)

const (
	idleConnections = 256
	// A reply may take replyBytes, and replyBytesPerItem more for each candidate.
	replyBytes        = 64 << 10
	replyBytesPerItem = 256
)

// remote asks a prediction server in the form that TensorFlow Serving and KServe's v1 protocol share.
type remote struct {
	binder binder
	// keys has each feature's name as JSON, with its colon.
	keys   [][]byte
	url    *url.URL
	header http.Header
	// transport is used without a client, which would follow redirects and put the URL in errors.
	transport *http.Transport
}

func newRemote(ctx context.Context, rank spec.Rank) (Ranker, error) {
	target, err := url.Parse(rank.URL)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, fault.Config.Errorf("rank.http is not an http:// or https:// URL")
	}
	names := rank.Features
	if len(names) == 0 {
		names = []string{"user.id", "item.id", "recall"}
	}
	features, err := parseFeatures(names)
	if err != nil {
		return nil, fault.Config.Errorf("rank.features: %w", err)
	}
	r := &remote{
		binder: binder{features: features},
		url:    target,
		// A key with no value is not sent. It lets the transport try again if the server had closed an idle connection.
		header: http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": nil},
		transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout: time.Minute, TLSHandshakeTimeout: 10 * time.Second, MaxResponseHeaderBytes: replyBytes,
		},
	}
	for name, value := range rank.Headers {
		r.header.Set(name, value)
	}
	for _, name := range names {
		r.keys = append(r.keys, append(record.StringValue(name).AppendJSON(nil), ':'))
	}
	context.AfterFunc(ctx, r.transport.CloseIdleConnections)
	return r, nil
}

func (r *remote) Rank(ctx context.Context, in *Input) (Result, error) {
	columns, err := r.binder.bind(in)
	if err != nil {
		return Result{}, fmt.Errorf("%w: the prediction server needs %w", ErrUnfit, err)
	}
	result := Result{Model: "remote", Cells: len(in.Items) * len(columns)}
	if len(in.Items) == 0 {
		return result, nil
	}
	var body []byte
	body, result.Missing = encodeInstances(in, r.keys, columns)
	reply, err := r.post(ctx, body, replyBytes+replyBytesPerItem*len(in.Items))
	if err == nil {
		result.Scores, err = decodePredictions(reply, len(in.Items))
	}
	if err != nil {
		return Result{}, fmt.Errorf("prediction server %s: %w", r.url.Host, err)
	}
	return result, nil
}

// post keeps the reply out of its errors, since a server may repeat what it was sent.
func (r *remote) post(ctx context.Context, body []byte, limit int) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	request.Header = r.header.Clone()
	if host := r.header.Get("Host"); host != "" {
		request.Host = host
	}
	if user := r.url.User; user != nil && r.header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if deadline, ok := ctx.Deadline(); ok {
		// Go writes microseconds with a letter outside ASCII.
		request.Header.Set(api.TimeoutHeader, fmt.Sprintf("%dms", max(time.Until(deadline).Milliseconds(), 1)))
	}
	otel.GetTextMapPropagator().Inject(ctx, propagation.HeaderCarrier(request.Header))
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	switch status := response.StatusCode; {
	case status/100 == 3:
		return nil, fmt.Errorf("it answered %d, and redirects are not followed; give rank.http the final URL", status)
	case status != http.StatusOK:
		return nil, fmt.Errorf("it answered %d %s; see its log", status, http.StatusText(status))
	case len(reply) > limit:
		return nil, fmt.Errorf("its reply is over %d bytes; it should hold one number for each instance", limit)
	}
	return reply, err
}

func decodePredictions(reply []byte, count int) ([]float64, error) {
	var decoded struct {
		Predictions []json.RawMessage `json:"predictions"`
	}
	if json.Unmarshal(reply, &decoded) != nil || decoded.Predictions == nil {
		return nil, errors.New(`its reply is not JSON of the form {"predictions": [number, ...]}`)
	}
	if len(decoded.Predictions) != count {
		return nil, fmt.Errorf("it gave %d predictions for %d instances", len(decoded.Predictions), count)
	}
	scores := make([]float64, count)
	for i, text := range decoded.Predictions {
		if text[0] == '[' {
			text = bytes.TrimSpace(text[1 : len(text)-1])
		}
		var err error
		if scores[i], err = strconv.ParseFloat(string(text), 64); err != nil {
			return nil, fmt.Errorf("prediction %d is not one finite number", i+1)
		}
	}
	makeFinite(scores)
	return scores, nil
}
