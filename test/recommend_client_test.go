package test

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
	shopOperator = "the-operator's-token"
	// shopBasics has a deadline that no overloaded machine reaches.
	shopBasics = "deadline: 5m\nadmin_token: " + shopOperator + "\npage_key: one-key-for-all-replicas\n"
	shopItems  = "item: {features: movies, author: studio}\n"
)

// A counter is a running feeder-serve or feeder-pumpkin, and its client.
type counter struct {
	t    *testing.T
	url  string
	stop func()
	// header goes with every request.
	header http.Header
}

// configWith writes a config with shopBasics and these further lines under serving. By default it has a state of its own.
func (s *shop) configWith(settings string) string {
	s.t.Helper()
	name := filepath.Base(s.t.TempDir()) + "-" + filepath.Base(filepath.Dir(s.t.TempDir()))
	if !strings.Contains(settings, "state:") {
		settings += "\nstate: " + name + ".state"
	}
	s.write(name+".yaml", s.config("serving:\n  "+strings.ReplaceAll(shopBasics+settings, "\n", "\n  ")))
	return name + ".yaml"
}

func (s *shop) counterOf(address string, stop func()) *counter {
	return &counter{t: s.t, url: address, stop: stop, header: http.Header{"Authorization": {"Bearer " + shopOperator}}}
}

func (s *shop) serveWith(settings string, flags ...string) *counter {
	s.t.Helper()
	return s.counterOf(s.listening(serving.Main, s.configWith(settings), flags...))
}

// serveReady also waits for the rules and the fallback lists, which a start waits for only briefly.
func (s *shop) serveReady(settings string, flags ...string) *counter {
	s.t.Helper()
	c := s.serveWith(settings, flags...)
	c.await("/readyz")
	c.await("/v1/fallback/lists")
	return c
}

func (s *shop) pumpkinBefore(upstream, settings string) *counter {
	s.t.Helper()
	c := s.counterOf(s.listening(pumpkin.Main, s.configWith(settings), "--upstream", upstream))
	c.await("/readyz")
	return c
}

func (c *counter) in(t *testing.T) *counter {
	t.Helper()
	return &counter{t: t, url: c.url, stop: c.stop, header: c.header.Clone()}
}

// send may be called from any goroutine. The status is 0 if there was no answer.
func (c *counter) send(method, path, body string) (status int, answer string) {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	// An idle connection that never carried a request would hold up the server's drain.
	request.Header, request.Close = c.header.Clone(), true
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

func (c *counter) expect(wantStatus int, method, path, body string) string {
	c.t.Helper()
	status, answer := c.send(method, path, body)
	if status != wantStatus {
		c.t.Fatalf("%s %s %s: status %d, want %d: %s", method, path, body, status, wantStatus, answer)
	}
	return answer
}

func (c *counter) await(path string) {
	c.t.Helper()
	testwait.Until(c.t, path+" answers 200", func() bool {
		status, _ := c.send(http.MethodGet, path, "")
		return status == http.StatusOK
	})
}

func (c *counter) force(step api.Step) {
	c.t.Helper()
	c.expect(http.StatusOK, http.MethodPut, "/v1/admin/step", fmt.Sprintf(`{"step":%q}`, step))
}

// A served is a page of recommendations.
type served struct{ api.Response }

func (p served) ids() []string {
	ids := []string{}
	for _, item := range p.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

// from returns the ids that one source placed, sorted.
func (p served) from(source string) []string {
	var ids []string
	for _, item := range p.Items {
		if item.Source == source {
			ids = append(ids, item.ID)
		}
	}
	return inOrder(ids)
}

// begin sends a request in the background. What it returns waits for a 200, on the test's own goroutine.
func (c *counter) begin(request api.Request) (wait func() served) {
	c.t.Helper()
	var body bytes.Buffer
	must(c.t, json.NewEncoder(&body).Encode(request))
	var (
		status int
		answer string
		done   = make(chan struct{})
	)
	go func() {
		defer close(done)
		status, answer = c.send(http.MethodPost, api.Path, body.String())
	}()
	return func() (page served) {
		c.t.Helper()
		<-done
		if status != http.StatusOK {
			c.t.Fatalf("%s got status %d: %s", &body, status, answer)
		}
		must(c.t, json.Unmarshal([]byte(answer), &page.Response))
		seen := map[string]bool{}
		for _, id := range page.ids() {
			if seen[id] {
				c.t.Fatalf("%s got %q twice: %s", &body, id, answer)
			}
			seen[id] = true
		}
		return page
	}
}

func (c *counter) ask(request api.Request) served {
	c.t.Helper()
	return c.begin(request)()
}

// askOn also checks the answer's step.
func (c *counter) askOn(step api.Step, request api.Request) served {
	c.t.Helper()
	page := c.ask(request)
	if page.Step != step {
		c.t.Fatalf("%+v is answered on the step %s, want %s: %q", request, page.Step, step, page.Reasons)
	}
	return page
}

func (c *counter) normal(request api.Request) served {
	c.t.Helper()
	return c.askOn(api.Normal, request)
}

// awaitVersions returns the first answer that is made from these versions.
func (c *counter) awaitVersions(request api.Request, versions map[string]string) (page served) {
	c.t.Helper()
	testwait.Until(c.t, fmt.Sprint("an answer is made from ", versions), func() bool {
		page = c.ask(request)
		return page.madeFrom(versions)
	})
	return page
}

func (p served) madeFrom(versions map[string]string) bool {
	for name, version := range versions {
		if p.Versions[name] != version {
			return false
		}
	}
	return true
}

func filtersOf(t *testing.T, text string) (filters api.Filters) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &filters))
	return filters
}

// A turnstile stands before an HTTP server of the test's own.
type turnstile struct {
	url   string
	check atomic.Pointer[func(*http.Request) (pass bool)]
}

func newTurnstile(t *testing.T, upstream string) *turnstile {
	t.Helper()
	target, err := url.Parse(upstream)
	must(t, err)
	x, forward := &turnstile{}, httputil.NewSingleHostReverseProxy(target)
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
	x.url = server.URL
	return x
}

// inject shows each request to check, which may block.
func (x *turnstile) inject(check func(*http.Request) (pass bool)) { x.check.Store(&check) }

// cableTo puts a cable between a store and the servers that start from now on.
func (s *shop) cableTo(service localstack.Service) *cable {
	s.t.Helper()
	c := newCable(s.t, s.addresses[service])
	s.addresses[service] = c.address
	return c
}
