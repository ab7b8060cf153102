package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/serving"
	"feeder/serving/api"
	"feeder/serving/pumpkin"
)

const (
	ShopOperator = "the-operator's-token"
	// shopBasics has a deadline that no overloaded machine reaches.
	shopBasics = "deadline: 5m\nadmin_token: " + ShopOperator + "\npage_key: one-key-for-all-replicas\n"
	ShopItems  = "item: {features: movies, author: studio}\n"
)

// A Counter is a running feeder-serve or feeder-pumpkin, and its client.
type Counter struct {
	T    *testing.T
	URL  string
	Stop func()
	// Header goes with every request.
	Header http.Header
}

// ConfigWith writes a config with shopBasics and these further lines under serving. By default it has a state of its own.
func (s *Shop) ConfigWith(settings string) string {
	s.T.Helper()
	name := filepath.Base(s.T.TempDir()) + "-" + filepath.Base(filepath.Dir(s.T.TempDir()))
	if !strings.Contains(settings, "state:") {
		settings += "\nstate: " + name + ".state"
	}
	s.Write(name+".yaml", s.Config("serving:\n  "+strings.ReplaceAll(shopBasics+settings, "\n", "\n  ")))
	return name + ".yaml"
}

func (s *Shop) CounterOf(address string, stop func()) *Counter {
	return &Counter{T: s.T, URL: address, Stop: stop, Header: http.Header{"Authorization": {"Bearer " + ShopOperator}}}
}

func (s *Shop) ServeWith(settings string, flags ...string) *Counter {
	s.T.Helper()
	return s.CounterOf(s.Listening(serving.Main, s.ConfigWith(settings), flags...))
}

func (s *Shop) PumpkinBefore(upstream, settings string) *Counter {
	s.T.Helper()
	c := s.CounterOf(s.Listening(pumpkin.Main, s.ConfigWith(settings), "--upstream", upstream))
	c.Await("/readyz")
	return c
}

func (c *Counter) In(t *testing.T) *Counter {
	t.Helper()
	return &Counter{T: t, URL: c.URL, Stop: c.Stop, Header: c.Header.Clone()}
}

// Send may be called from any goroutine. The status is 0 if there was no answer.
func (c *Counter) Send(method, path, body string) (status int, answer string) {
	request, err := http.NewRequestWithContext(c.T.Context(), method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	// An idle connection that never carried a request would hold up the server's drain.
	request.Header, request.Close = c.Header.Clone(), true
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return 0, err.Error()
	}
	return reply.StatusCode, string(text)
}

func (c *Counter) Expect(wantStatus int, method, path, body string) string {
	c.T.Helper()
	status, answer := c.Send(method, path, body)
	if status != wantStatus {
		c.T.Fatalf("%s %s %s: status %d, want %d: %s", method, path, body, status, wantStatus, answer)
	}
	return answer
}

func (c *Counter) Await(path string) {
	c.T.Helper()
	testwait.Until(c.T, path+" answers 200", func() bool {
		status, _ := c.Send(http.MethodGet, path, "")
		return status == http.StatusOK
	})
}

func (c *Counter) Force(step api.Step) {
	c.T.Helper()
	c.Expect(http.StatusOK, http.MethodPut, "/v1/admin/step", fmt.Sprintf(`{"step":%q}`, step))
}

// A Served is a page of recommendations.
type Served struct{ api.Response }

func (p Served) IDs() []string {
	ids := []string{}
	for _, item := range p.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

// Begin sends a request in the background. What it returns waits for a 200, on the test's own goroutine.
func (c *Counter) Begin(request api.Request) (wait func() Served) {
	c.T.Helper()
	var body bytes.Buffer
	Must(c.T, json.NewEncoder(&body).Encode(request))
	var (
		status int
		answer string
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		status, answer = c.Send(http.MethodPost, api.Path, body.String())
	}()
	return func() (page Served) {
		c.T.Helper()
		<-done
		if status != http.StatusOK {
			c.T.Fatalf("%s got status %d: %s", &body, status, answer)
		}
		Must(c.T, json.Unmarshal([]byte(answer), &page.Response))
		seen := map[string]bool{}
		for _, id := range page.IDs() {
			if seen[id] {
				c.T.Fatalf("%s got %q twice: %s", &body, id, answer)
			}
			seen[id] = true
		}
		return page
	}
}

func (c *Counter) Ask(request api.Request) Served {
	c.T.Helper()
	return c.Begin(request)()
}

// AskOn also checks the answer's step.
func (c *Counter) AskOn(step api.Step, request api.Request) Served {
	c.T.Helper()
	page := c.Ask(request)
	if page.Step != step {
		c.T.Fatalf("%+v is answered on the step %s, want %s: %q", request, page.Step, step, page.Reasons)
	}
	return page
}

func (c *Counter) Normal(request api.Request) Served {
	c.T.Helper()
	return c.AskOn(api.Normal, request)
}

func FiltersOf(t *testing.T, text string) (filters api.Filters) {
	t.Helper()
	Must(t, json.Unmarshal([]byte(text), &filters))
	return filters
}

// A Turnstile stands before an HTTP server of the test's own.
type Turnstile struct {
	URL   string
	check atomic.Pointer[func(*http.Request) (pass bool)]
}

func NewTurnstile(t *testing.T, upstream string) *Turnstile {
	t.Helper()
	target, err := url.Parse(upstream)
	Must(t, err)
	x, forward := &Turnstile{}, httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	forward.Transport = &http.Transport{DisableKeepAlives: true}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if check := x.check.Load(); check != nil && !(*check)(r) {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	x.URL = server.URL
	return x
}

// Inject shows each request to check, which may block.
func (x *Turnstile) Inject(check func(*http.Request) (pass bool)) { x.check.Store(&check) }

// CableTo puts a cable between a store and the servers that start from now on.
func (s *Shop) CableTo(service localstack.Service) *Cable {
	s.T.Helper()
	c := NewCable(s.T, s.Addresses[service])
	s.Addresses[service] = c.Address
	return c
}

func PeersAt(ranker string, candidates ...string) string {
	return fmt.Sprintf("\npeers: {candidates: ['%s'], ranker: %q}", strings.Join(candidates, "', '"), ranker)
}
