package fallback

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/kind/rule"
	"feeder/serving/api"
)

// The feed's routes. Each takes If-None-Match, and answers 503 until the server has had that part.
const (
	ListsPath = "/v1/fallback/lists"
	// RulesPath also takes ?wait=DURATION, up to MaxWait, and holds back a 304 for so long in case they change.
	RulesPath = "/v1/fallback/rules"

	// ConfirmedHeader has the rules' ConfirmedAt in RFC 3339. It is not in the body, so that a 304 carries it too.
	ConfirmedHeader = "Feeder-Rules-Confirmed"
	// LagHeader has the rules' Lag, as a duration such as 1.5s.
	LagHeader = "Feeder-Rules-Lag"
	// MaxWait bounds a long poll.
	MaxWait = 20 * time.Second
)

// glance is how often a long poll looks at the rules, which costs a comparison.
const glance = 10 * time.Millisecond

type feed struct {
	stopping <-chan struct{}
	site     string
	lists    func() *Lists
	rules    func() *rule.Set

	// Each part has its own lock, so that a takedown never waits for lists to be encoded.
	listsMu, rulesMu     sync.Mutex
	lastLists            *Lists
	lastRules            *rule.Set
	listsPart, rulesPart part
}

type part struct {
	body []byte
	etag string
}

func newPart(body []byte) part { return part{body, fmt.Sprintf(`"%016x"`, xxh3.Hash(body))} }

// NewFeed serves ListsPath and RulesPath, and checks no token. Long polls end when ctx does.
// Both functions are called often, and return nil for what the server has not had yet. If rules itself is nil, none apply.
func NewFeed(ctx context.Context, site string, lists func() *Lists, rules func() *rule.Set) http.Handler {
	f := &feed{stopping: ctx.Done(), site: site, lists: lists, rules: rules}
	if rules == nil {
		f.rulesPart = newPart(Rules{Site: site}.Encode())
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+ListsPath, func(w http.ResponseWriter, r *http.Request) { f.currentLists().send(w, r, listsKind) })
	mux.HandleFunc("GET "+RulesPath, f.serveRules)
	return mux
}

func (f *feed) currentLists() part {
	f.listsMu.Lock()
	defer f.listsMu.Unlock()
	if lists := f.lists(); lists != nil && lists != f.lastLists {
		named := *lists
		if named.Site == "" {
			named.Site = f.site
		}
		f.lastLists, f.listsPart = lists, newPart(named.Encode())
	}
	return f.listsPart
}

func (f *feed) currentRules() (part, *rule.Set) {
	if f.rules == nil {
		return f.rulesPart, nil
	}
	f.rulesMu.Lock()
	defer f.rulesMu.Unlock()
	set := f.rules()
	if set == nil {
		return part{}, nil
	}
	if set != f.lastRules && !onlyConfirmed(f.lastRules, set) {
		f.rulesPart = newPart(Rules{f.site, set}.Confirmed(time.Time{}, 0).Encode())
	}
	f.lastRules = set
	return f.rulesPart, set
}

// onlyConfirmed reports whether next is last, found once more to match the store.
func onlyConfirmed(last, next *rule.Set) bool {
	return last != nil && next.SameRules(last) &&
		next.Revision == last.Revision && next.Reconciled == last.Reconciled && next.Covers.Equal(last.Covers)
}

func (f *feed) serveRules(w http.ResponseWriter, r *http.Request) {
	var wait time.Duration
	if text := r.URL.Query().Get("wait"); text != "" {
		var err error
		if wait, err = time.ParseDuration(text); err != nil {
			api.Refuse(w, api.Invalid("wait: %.40q is not a duration such as 1s", text))
			return
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), min(wait, MaxWait))
	defer cancel()
	p, set := f.currentRules()
	for waiting := true; waiting && p.body != nil && p.etag == r.Header.Get("If-None-Match"); {
		select {
		case <-ctx.Done():
			waiting = false
		case <-f.stopping:
			waiting = false
		case <-time.After(glance):
		}
		p, set = f.currentRules()
	}
	if set != nil && !set.ConfirmedAt.IsZero() {
		w.Header().Set(ConfirmedHeader, set.ConfirmedAt.UTC().Format(time.RFC3339Nano))
		w.Header().Set(LagHeader, set.Lag.String())
	}
	p.send(w, r, rulesKind)
}

func (p part) send(w http.ResponseWriter, r *http.Request, kind string) {
	if p.body == nil {
		api.Refuse(w, &api.Problem{Status: http.StatusServiceUnavailable, Message: kind + ": this server has not had them yet"})
		return
	}
	w.Header().Set("ETag", p.etag)
	w.Header().Set("Cache-Control", "no-cache")
	if r.Header.Get("If-None-Match") == p.etag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(p.body)))
	_, _ = w.Write(p.body) // it fails only if the client has gone
}
