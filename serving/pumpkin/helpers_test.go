package pumpkin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/localstack/testwait"
	"feeder/internal/record"
	"feeder/serving/api"
	"feeder/serving/fallback"
	"feeder/serving/page"
)

const pageKey = "a-key-of-sixteen-or-more"

// upstream stands in for feeder-serve: the real feed, and pages of the popular list on step normal.
type upstream struct {
	*httptest.Server
	lists atomic.Pointer[fallback.Lists]
	rules atomic.Pointer[rule.Set]
	// fault takes the place of every route but the feed, and feedFault of the feed.
	fault, feedFault atomic.Pointer[http.HandlerFunc]
	// polls counts the requests for each part of the feed.
	listPolls, rulePolls atomic.Int64
}

func newUpstream(t *testing.T, keys ...string) *upstream {
	t.Helper()
	u, signer := &upstream{}, page.NewSigner(keys)
	u.lists.Store(popular("p", 100))
	u.rules.Store(blocking(1))
	feed := fallback.NewFeed(t.Context(), "shop", u.lists.Load, u.rules.Load)
	u.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fault, h := &u.fault, http.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { normal(w, r, body, signer) }))
		switch r.URL.Path {
		case fallback.ListsPath:
			fault, h = &u.feedFault, feed
			u.listPolls.Add(1)
		case fallback.RulesPath:
			fault, h = &u.feedFault, feed
			u.rulePolls.Add(1)
		}
		if f := fault.Load(); f != nil {
			h = f
		}
		h.ServeHTTP(w, r)
	}))
	t.Cleanup(u.Close)
	return u
}

func normal(w http.ResponseWriter, r *http.Request, body []byte, signer *page.Signer) {
	if r.URL.Path != api.Path {
		fmt.Fprintf(w, "%s %s", r.URL.Path, r.Header.Get("Authorization"))
		return
	}
	request, problem := api.Decode(body)
	var response *api.Response
	if problem == nil {
		response, problem = fallback.Answer(popular("p", 100), nil, signer, fallback.Ask{Request: request}, "")
	}
	if problem != nil {
		api.Refuse(w, problem)
		return
	}
	response.Step, response.Reasons, response.Notes = api.Normal, nil, []string{r.Header.Get("Authorization"), r.Header.Get("Traceparent")}
	api.Reply(w, response)
}

// settle returns once the pumpkin has dealt with what the feed now holds.
func (u *upstream) settle(t *testing.T) {
	t.Helper()
	lists, rules := u.listPolls.Load(), u.rulePolls.Load()
	testwait.Until(t, "two more polls", func() bool { return u.listPolls.Load() >= lists+2 && u.rulePolls.Load() >= rules+2 })
}

func answering(status int, body string) *http.HandlerFunc {
	return new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
}

var (
	dead   = new(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	frozen = new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
)

func popular(prefix string, n int) *fallback.Lists {
	lists := &fallback.Lists{Site: "shop", Schema: record.Schema{{Name: "place", Type: record.Int64}}, MadeAt: time.Now()}
	for i := range n {
		lists.Popular = append(lists.Popular, fallback.Item{ID: prefix + strconv.Itoa(i), Values: []record.Value{record.IntValue(int64(i))}})
	}
	return lists
}

func blocking(revision int64, items ...string) *rule.Set {
	var all []rule.Rule
	for _, item := range items {
		all = append(all, rule.Rule{ID: "r" + item, Action: rule.Block, Item: item})
	}
	set := rule.NewSet(all)
	set.Revision, set.Reconciled, set.ConfirmedAt = revision, true, time.Now()
	return set
}

// configure writes a config with no pipelines and a fixed list of f0 to f24. The arguments are more of its keys.
func configure(t *testing.T, serving, pumpkin string) string {
	t.Helper()
	var fixed []string
	for _, item := range popular("f", 25).Popular {
		fixed = append(fixed, item.ID)
	}
	if !strings.Contains(pumpkin, "refresh") {
		pumpkin += "refresh: 10ms, "
	}
	return write(t, fmt.Sprintf("site: shop\nserving: {%s deadline: 30s, pumpkin: {%s check: 10ms, fixed: [%s]}}\n", serving, pumpkin, strings.Join(fixed, ", ")))
}

func write(t *testing.T, config string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "feeder.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// running is the command, in this process.
type running struct {
	t      *testing.T
	url    string
	client *http.Client
	stop   func()
	mu     sync.Mutex
	log    strings.Builder
}

func (p *running) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(b)
}

func (p *running) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func start(t *testing.T, config string, u *upstream, args ...string) *running {
	t.Helper()
	p := &running{t: t, client: &http.Client{Transport: &http.Transport{}}}
	ctx, cancel := context.WithCancel(t.Context())
	code := make(chan int, 1)
	go func() { code <- Main(ctx, append(args, "-c", config, "--listen", "0", "--upstream", u.URL), p) }()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if <-code != 0 || t.Failed() {
			t.Errorf("its log:\n%s", p.logged())
		}
	})
	t.Cleanup(p.stop)
	serving := regexp.MustCompile(`msg=serving .*url=(\S+)`)
	testwait.Until(t, "it listens", func() bool { return len(code) > 0 || serving.MatchString(p.logged()) })
	if len(code) > 0 {
		t.FailNow()
	}
	p.url = serving.FindStringSubmatch(p.logged())[1]
	return p
}

// call posts a body, or gets if it is empty. Headers are names and values in turn.
func (p *running) call(path, body string, headers ...string) (int, string) {
	p.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, _ := http.NewRequestWithContext(p.t.Context(), method, p.url+path, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := p.client.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (p *running) expect(path, body string, status int, text string, headers ...string) {
	p.t.Helper()
	if gotStatus, got := p.call(path, body, headers...); gotStatus != status || !strings.Contains(got, text) {
		p.t.Errorf("%s %.80s: got %d %.300s, want %d with %q", path, body, gotStatus, got, status, text)
	}
}

func (p *running) page(body string, step api.Step, headers ...string) (r api.Response) {
	p.t.Helper()
	status, text := p.call(api.Path, body, headers...)
	if err := json.Unmarshal([]byte(text), &r); err != nil || status != http.StatusOK || r.Step != step {
		p.t.Fatalf("%.80s: got %d %s, want step %s", body, status, text, step)
	}
	return r
}

// first returns the first item of a page from the lists.
func (p *running) first() string {
	p.t.Helper()
	return p.page("{}", api.Pumpkin).Items[0].ID
}

// metric returns -1 for a series that is not there.
func (p *running) metric(series string) float64 {
	p.t.Helper()
	_, text := p.call("/metrics", "")
	_, rest, found := strings.Cut(text, "\nfeeder_pumpkin_"+series+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(line, 64)
	if !found || err != nil {
		return -1
	}
	return value
}

// moves waits for a series to be over zero.
func (p *running) moves(series string) {
	p.t.Helper()
	testwait.Until(p.t, series+" moves", func() bool { return p.metric(series) > 0 })
}
