// Package notify tells a webhook, Slack or Alertmanager of an alert.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"feeder/internal/config"
	"feeder/internal/fault"
)

// Timeout bounds one delivery.
const Timeout = 10 * time.Second

// State is whether an alert has begun or ended.
type State string

// The states.
const (
	Firing   State = "firing"
	Resolved State = "resolved"
)

// Notice is what a receiver is told. A webhook gets it as it is.
type Notice struct {
	// ID is the same for an alert's firing and its resolving, and new when it fires again.
	ID       string `json:"id"`
	State    State  `json:"state"`
	Alert    string `json:"alert"`
	Severity string `json:"severity"`
	Site     string `json:"site"`
	// Pipeline is empty for an alert about the whole site.
	Pipeline string `json:"pipeline,omitempty"`
	// Part tells apart alerts of one name: realtime for a pipeline's events, and temporal or ledger for the site.
	Part    string    `json:"part,omitempty"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until,omitzero"`
	Run     string    `json:"run_url,omitempty"`
	Runbook string    `json:"runbook_url"`
}

// ErrRefused means that the receiver was reached, and did not take this notice.
var ErrRefused = errors.New("refused")

// Receiver is one place that notices go to.
type Receiver struct {
	settings config.Receiver
	endpoint string
	client   *http.Client
}

// New makes no call.
func New(settings config.Receiver) (*Receiver, error) {
	secure, err := settings.TLS.Config()
	if err != nil {
		return nil, fmt.Errorf("monitor.receivers.%s: %w", settings.Name, err)
	}
	endpoint, err := url.Parse(settings.URL.Reveal())
	if err != nil {
		return nil, fault.WithoutURL(err)
	}
	if settings.Kind == config.Alertmanager && !strings.HasSuffix(endpoint.Path, alertsPath) {
		endpoint = endpoint.JoinPath(alertsPath)
	}
	return &Receiver{settings: settings, endpoint: endpoint.String(), client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, DisableKeepAlives: true},
		Timeout:   Timeout,
		// A redirect would turn the POST into a GET, whose 200 would pass for a delivery.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Name stands for the receiver where its URL, which is a secret, must not.
func (r *Receiver) Name() string { return r.settings.Name }

// Send tells the receiver that an alert has begun or ended.
func (r *Receiver) Send(ctx context.Context, n Notice) error {
	switch r.settings.Kind {
	case config.Slack:
		return post(ctx, r, slackMessageOf(n))
	case config.Alertmanager:
		return post(ctx, r, postables([]Notice{n}, time.Now()))
	default:
		return post(ctx, r, n)
	}
}

// Remind repeats what is firing to a receiver that would otherwise forget it, as Alertmanager does.
func (r *Receiver) Remind(ctx context.Context, firing []Notice) error {
	if r.settings.Kind != config.Alertmanager || len(firing) == 0 {
		return nil
	}
	return post(ctx, r, postables(firing, time.Now()))
}

func post[T any](ctx context.Context, r *Receiver, message T) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.endpoint, bytes.NewReader(body))
	if err != nil {
		return fault.WithoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if token := r.settings.Token.Reveal(); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := r.client.Do(request)
	if err != nil {
		return fault.WithoutURL(err)
	}
	defer reply.Body.Close()
	// The body is not shown, since an error page may repeat the URL.
	_, _ = io.Copy(io.Discard, io.LimitReader(reply.Body, 1<<16))
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("%w with status %d", ErrRefused, reply.StatusCode)
	}
	return nil
}
