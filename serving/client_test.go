package serving_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/tidwall/gjson"

	"feeder/serving/api"
)

var (
	description = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromFile("../docs/openapi.yaml") })
	// router also validates the description, and the examples in it.
	router = sync.OnceValues(func() (routers.Router, error) {
		doc, err := description()
		if err != nil {
			return nil, err
		}
		return legacy.NewRouter(doc)
	})
)

// client holds each answer on a described route to docs/openapi.yaml, and each request that succeeds.
type client struct {
	t     *testing.T
	http  *http.Client
	url   string
	token string
}

func (c client) as(token string) *client {
	c.token = token
	return &c
}

type reply struct {
	t      *testing.T
	asked  string
	status int
	header http.Header
	body   string
	// operation is empty for a route that is not described. misfit is why the request does not fit it, if it does not.
	operation string
	misfit    error
}

// send takes a route such as "GET /healthz", and headers as names and values in turn. It may be called from any goroutine.
func (c *client) send(ctx context.Context, route, body string, headers ...string) (reply, error) {
	r := reply{t: c.t, asked: fmt.Sprintf("%s %.100s", route, body)}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return r, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.http.Do(request)
	if err != nil {
		return r, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return r, err
	}
	r.status, r.header, r.body = response.StatusCode, response.Header, string(text)
	copied := request.Clone(ctx)
	copied.Body = io.NopCloser(strings.NewReader(body))
	return r, r.validate(copied)
}

func (r *reply) validate(request *http.Request) error {
	routes, err := router()
	if err != nil {
		return err
	}
	route, parameters, _ := routes.FindRoute(request)
	if route == nil {
		return nil
	}
	options := &openapi3filter.Options{IncludeResponseStatus: true, SkipSettingDefaults: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	in := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route, Options: options}
	r.operation, r.misfit = route.Operation.OperationID, openapi3filter.ValidateRequest(request.Context(), in)
	if r.misfit != nil && r.status < http.StatusBadRequest {
		return fmt.Errorf("it was taken, and does not fit the description: %w", r.misfit)
	}
	out := &openapi3filter.ResponseValidationInput{RequestValidationInput: in, Status: r.status, Header: r.header, Options: options}
	return openapi3filter.ValidateResponse(request.Context(), out.SetBodyBytes([]byte(r.body)))
}

func (c *client) call(route, body string, headers ...string) reply {
	c.t.Helper()
	r, err := c.send(c.t.Context(), route, body, headers...)
	if err != nil {
		c.t.Errorf("%s: %d %.300s: %v", r.asked, r.status, r.body, err)
	}
	return r
}

// want checks the status, and how the error begins.
func (r reply) want(status int, begins string) reply {
	r.t.Helper()
	if r.status != status || !strings.HasPrefix(gjson.Get(r.body, "error").Str, begins) {
		r.t.Errorf("%s:\ngot  %d %.400s\nwant %d %s", r.asked, r.status, r.body, status, begins)
	}
	return r
}

type page struct{ api.Response }

func (c *client) recommend(body string) (p page) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(c.call("POST "+api.Path, body).want(http.StatusOK, "").body), &p.Response); err != nil {
		c.t.Error(err)
	}
	return p
}

// String gives the step, the ids, and the source of the first, as in "normal 2 3 4 from popular".
func (p page) String() string {
	words := []string{string(p.Step)}
	for _, item := range p.Items {
		words = append(words, item.ID)
	}
	if len(p.Items) > 0 {
		words = append(words, "from", p.Items[0].Source)
	}
	return strings.Join(words, " ")
}

// wantPage checks the first three items for user 7.
func (c *client) wantPage(want string) page {
	c.t.Helper()
	got := c.recommend(`{"user":7,"count":3}`)
	if got.String() != want {
		c.t.Errorf("got %s %q, want %s", got, got.Reasons, want)
	}
	return got
}

// predictor stands in for a user's prediction server. It holds each call until it is released, and then prefers the last items.
type predictor struct {
	url     string
	arrived chan struct{}
	release func()
	broken  atomic.Bool
}

func newPredictor(t *testing.T) *predictor {
	t.Helper()
	held, release := context.WithCancel(t.Context())
	p := &predictor{arrived: make(chan struct{}, 1000), release: release}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.arrived <- struct{}{}
		select {
		case <-held.Done():
		case <-r.Context().Done():
		}
		if p.broken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		predictions := make([]int, gjson.GetBytes(body, "instances.#").Int())
		for i := range predictions {
			predictions[i] = i
		}
		_ = json.NewEncoder(w).Encode(map[string][]int{"predictions": predictions})
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// hold runs a request until the predictor has it. The function returned waits for its end.
func (p *predictor) hold(t *testing.T, request func()) (wait func()) {
	t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		request()
	}()
	select {
	case <-p.arrived:
	case <-done:
		t.Fatal("the request ended without a call to the prediction server")
	}
	return func() { <-done }
}
