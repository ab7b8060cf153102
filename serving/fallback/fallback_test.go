package fallback

import (
	"bytes"
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/kind/rule"
	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/page"
)

var (
	noon  = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	fixed = []spec.FixedItem{{ID: "p1"}, {ID: "gone"}, {ID: "f1", Author: "cy"}, {ID: "f2"}, {ID: "f3", Author: "bo"}}
)

func sample() *Lists {
	year := func(n int64) []record.Value { return []record.Value{record.IntValue(n), {}} }
	return &Lists{
		Site: "shop", Schema: record.Schema{{Name: "year", Type: record.Int64}, {Name: "blank"}},
		Segments: map[string][]Item{"fr": {{"s1", 5, "al", year(1990), nil}, {"s2", 4, "bo", year(2020), nil}}, "de": {{"d1", 9, "al", nil, []string{"di"}}}},
		Popular:  []Item{{"p1", 80, "al", year(2020), nil}, {"s1", 70, "al", year(1990), nil}, {"p2", 1, "", nil, nil}},
		Picks:    []Item{{"k1", 3, "bo", year(1990), nil}},
		Known:    map[string]Item{"f1": {"f1", 0, "al", year(2020), nil}},
		Deleted:  []string{"gone"}, HasAuthors: true, Versions: map[string]string{"popular": "v1"}, MadeAt: noon,
	}
}

func rules(all ...rule.Rule) *rule.Set {
	for i := range all {
		all[i].ID = string(rune('a' + i))
	}
	return rule.NewSet(all)
}

func TestTheChainKeepsItsOrderAndAppliesEveryFilter(t *testing.T) {
	authorless := sample()
	authorless.HasAuthors = false
	recent := api.Request{Segment: "fr", Filters: api.Filters{"year": []byte(`{"gt": 2000}`)}}
	for name, c := range map[string]struct {
		lists *Lists
		ask   Ask
		want  string
	}{
		"a visitor":             {sample(), Ask{}, "p1 s1 p2 k1 f1 f2 f3"},
		"the request's segment": {sample(), Ask{Request: api.Request{Segment: "fr"}}, "s1 s2 p1 p2 k1 f1 f2 f3"},
		"the user's segments":   {sample(), Ask{Request: api.Request{Segment: "x"}, Segments: []string{"fr", "de"}}, "s1 d1 s2 p1 p2 k1 f1 f2"},
		"exclude and skip":      {sample(), Ask{Request: api.Request{Exclude: []string{"p1"}}, Skip: func(id string) bool { return id[0] == 'f' }}, "s1 p2 k1"},
		"a filter":              {sample(), Ask{Request: recent}, "s2 p1 f1"},
		"no lists":              {nil, Ask{}, "p1 gone f1 f2 f3"},
		"a filter and no lists": {nil, Ask{Request: recent}, ""},
		"blocks in their scenes and times": {sample(), Ask{Rules: rules(
			rule.Rule{Action: rule.Block, Item: "p1"}, rule.Rule{Action: rule.Block, Item: "f2", Scene: spec.DefaultScene},
			rule.Rule{Action: rule.Block, Item: "s1", Scene: "other"}, rule.Rule{Action: rule.BlockAuthor, Author: "bo", EndsAt: noon},
		)}, "s1 p2 k1 f1 f3"},
		"an author block drops unknown authors": {sample(), Ask{Rules: rules(rule.Rule{Action: rule.BlockAuthor, Author: "bo"})}, "p1 s1 f1"},
		"unless the site has none":              {authorless, Ask{Rules: rules(rule.Rule{Action: rule.BlockAuthor, Author: "cy"})}, "p1 s1 p2 k1 f2 f3"},
		"pins and inserts are picks": {sample(), Ask{Rules: rules(
			rule.Rule{Action: rule.Pin, Item: "n1"}, rule.Rule{Action: rule.Boost, Item: "n2"}, rule.Rule{Action: rule.Pin, Item: "gone"},
			rule.Rule{Action: rule.Insert, Item: "n3"}, rule.Rule{Action: rule.Block, Item: "n3"},
		)}, "p1 s1 p2 k1 n1 f1 f2 f3"},
	} {
		c.ask.Now = noon
		items, problem := Fill(c.lists, fixed, c.ask, 8)
		var ids []string
		for i, item := range items {
			ids = append(ids, item.ID)
			if i > 0 && item.Score > items[i-1].Score {
				t.Errorf("%s: scores rise: %v", name, items)
			}
		}
		if got := strings.Join(ids, " "); got != c.want || problem != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, problem, c.want)
		}
	}
}

func TestAnswersPageToTheEndWithNoDuplicate(t *testing.T) {
	signer := page.NewSigner(nil)
	ask := Ask{Request: api.Request{User: "7", Count: 3, Segment: "fr"}, Rules: rules(), Now: noon}
	ask.Rules.ConfirmedAt = noon.Add(-time.Minute)
	var got []string
	for more := true; more; more = ask.Request.Page != "" {
		r, problem := Answer(sample(), fixed, signer, ask, "why")
		if problem != nil || r.Step != api.Pumpkin || r.Reasons[0] != "why" || *r.RulesAge != 60 || r.Versions["popular"] != "v1" {
			t.Fatalf("%+v, %v", r, problem)
		}
		for _, item := range r.Items {
			got = append(got, item.ID+strings.TrimPrefix(item.Source, "fallback"))
		}
		ask.Request.Page = r.NextPage
	}
	if want := "s1:segment s2:segment p1:popular p2:popular k1:picks f1:fixed f2:fixed f3:fixed"; strings.Join(got, " ") != want {
		t.Errorf("got %v", got)
	}
	for field, request := range map[string]api.Request{"page": {Page: "x"}, "filters": {Filters: api.Filters{"nope": []byte("1")}}} {
		if _, problem := Answer(sample(), fixed, signer, Ask{Request: request}, ""); problem == nil || !strings.HasPrefix(problem.Message, field) {
			t.Errorf("%s: got %v", field, problem)
		}
	}
}

func TestSavedListsAndRulesComeBackWholeOrNotAtAll(t *testing.T) {
	lists, path := sample(), filepath.Join(t.TempDir(), "new", "lists")
	lists.Picks[0].Score = math.NaN()
	if err := Save(path, lists.Encode()); err != nil {
		t.Fatal(err)
	}
	lists.Picks[0].Score = 0
	encoded, _ := os.ReadFile(path)
	got, err := DecodeLists(encoded)
	if diff := cmp.Diff(lists, got, cmp.Comparer(func(a, b record.Value) bool { return a == b })); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	for i := range encoded {
		flipped := bytes.Clone(encoded)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{encoded[:i], flipped} {
			if _, err := DecodeLists(damaged); err == nil {
				t.Fatalf("damage at byte %d went unseen", i)
			}
		}
	}
	if _, err := DecodeLists(bytes.Replace(encoded, []byte("lists 1"), []byte("lists 2"), 1)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format: %v", err)
	}
	if _, err := DecodeRules(encoded); err == nil {
		t.Error("lists passed for rules")
	}

	set := rules(rule.Rule{Action: rule.Block, Item: "1", Scene: "home", StartsAt: noon, EndsAt: noon.Add(time.Hour), Group: "g", GroupSize: 2},
		rule.Rule{Action: rule.Boost, Item: "2", Group: "g", GroupSize: 2})
	back, err := DecodeRules(Rules{"shop", set}.Encode())
	if err != nil {
		t.Fatal(err)
	}
	blocks := func(scene string, after time.Duration) bool { return back.Set.Blocks("1", "", scene, noon.Add(after)) }
	if !blocks("home", 0) || blocks("other", 0) || blocks("home", -1) || blocks("home", time.Hour) {
		t.Error("a block lost its group, scene or times")
	}
}

func TestTheFeedSendsOnlyChangesAndATakedownAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			lists atomic.Pointer[Lists]
			set   atomic.Pointer[rule.Set]
		)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		feed := NewFeed(ctx, "shop", lists.Load, set.Load)
		get := func(path, etag string, status int, within time.Duration) *httptest.ResponseRecorder {
			t.Helper()
			w, r, began := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), time.Now()
			r.Header.Set("If-None-Match", etag)
			feed.ServeHTTP(w, r)
			if w.Code != status || time.Since(began) > within {
				t.Fatalf("%s: %d after %s, want %d within %s", path, w.Code, time.Since(began), status, within)
			}
			return w
		}
		get(ListsPath, "", 503, 0)
		get(RulesPath+"?wait=9s", "", 503, 0)
		get(RulesPath+"?wait=soon", "", 400, 0)

		lists.Store(sample())
		set.Store(Rules{Set: rules(rule.Rule{Action: rule.Block, Item: "1"})}.Confirmed(noon, 0).Set)
		listsTag, rulesTag := get(ListsPath, "", 200, 0).Header().Get("ETag"), get(RulesPath, "", 200, 0).Header().Get("ETag")
		later := noon.Add(time.Second)
		set.Store(Rules{Set: set.Load()}.Confirmed(later, 0).Set)
		if got := get(RulesPath+"?wait=1h", rulesTag, 304, MaxWait).Header().Get(ConfirmedHeader); got != "2026-03-01T12:00:01Z" {
			t.Errorf("a 304 says that the rules were confirmed at %q", got)
		}

		// Only the content changes, as it does while the store has lost something.
		time.AfterFunc(time.Second, func() { set.Store(Rules{Set: rules(rule.Rule{Action: rule.Block, Item: "2"})}.Confirmed(later, 0).Set) })
		w := get(RulesPath+"?wait=9s", rulesTag, 200, time.Second+glance)
		if got, err := DecodeRules(w.Body.Bytes()); err != nil || !got.Set.Blocks("2", "", "", noon) {
			t.Errorf("the takedown is missing: %v", err)
		}
		get(ListsPath, listsTag, 304, 0)
		time.AfterFunc(time.Second, stop)
		get(RulesPath+"?wait=9s", w.Header().Get("ETag"), 304, time.Second)

		feed = NewFeed(ctx, "shop", lists.Load, nil)
		if got, err := DecodeRules(get(RulesPath, "", 200, 0).Body.Bytes()); err != nil || got != (Rules{Site: "shop"}) {
			t.Errorf("where no rules apply: %+v, %v", got, err)
		}
	})
}
