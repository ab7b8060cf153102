package recommend

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/serving/rpc"
	"feeder/test/e2e"
)

// timeless leaves out what depends on the clock or on a token's salt.
func timeless(p e2e.Served) api.Response {
	p.RulesAge, p.NextPage = nil, fmt.Sprint(p.NextPage != "")
	for i := range p.Explain.Stages {
		p.Explain.Stages[i].Milliseconds = 0
	}
	for i := range p.Explain.Sources {
		p.Explain.Sources[i].Milliseconds = 0
	}
	return p.Response
}

func rolesAnswerAsOneProcess(s *e2e.Shop, _ *e2e.Counter) {
	t := s.T
	const settings = shopScenes + "token: between-the-roles"
	var (
		replicas []*e2e.Turnstile
		calls    [2]atomic.Int64
	)
	for i := range calls {
		replicas = append(replicas, e2e.NewTurnstile(t, s.ServeWith(settings, "--role", "candidates").URL))
		replicas[i].Inject(func(*http.Request) bool { return calls[i].Add(1) > 0 })
	}
	ranker := s.ServeWith(settings, "--role", "ranker")
	peers := e2e.PeersAt(ranker.URL, replicas[0].URL, replicas[1].URL)
	// Both are new, so that they learn the same drop rates.
	whole, blender := serveReady(s, settings), serveReady(s, settings+peers, "--role", "blender")

	compare := func() {
		t.Helper()
		for _, request := range []api.Request{
			{User: "fan"},
			{User: "fan", Scene: "ranked", WhyNot: []string{"1", "off-sale", "399"}},
			{User: "stranger", Scene: "ranked"},
			{Scene: "tags"},
			{Scene: "promoted"},
			{User: `a"b`, Scene: "by-studio", Segment: "s4"},
			{User: "veteran", Scene: "ranked", Exclude: e2e.Awkward(), Filters: e2e.FiltersOf(t, `{"language":"en","genres":["g1","g2"]}`)},
			{User: "omnivore", Scene: "ranked", Filters: e2e.FiltersOf(t, `{"rating":{"gt":0.1},"kids":true,"year":{"not_in":[1973]},"released":{"gt":"2020-02-01"}}`)},
			{User: "omnivore", Scene: "ranked", Filters: e2e.FiltersOf(t, `{"studio":[]}`)},
		} {
			request.Explain = true
			// Each shape goes on from the other's first page.
			want, got := whole.Normal(request), blender.Normal(request)
			e2e.Equal(t, fmt.Sprintf("the answer to %+v", request), timeless(got), timeless(want))
			other := request
			request.Page, other.Page = got.NextPage, want.NextPage
			e2e.Equal(t, "the next page", timeless(blender.Normal(other)), timeless(whole.Normal(request)))
		}
	}
	compare()
	e2e.Equal(t, "both replicas were called", calls[0].Load() > 0 && calls[1].Load() > 0, true)

	t.Log("one replica is enough")
	replicas[0].Inject(func(*http.Request) bool { return false })
	compare()

	t.Log("without a role, the blender answers a step down")
	request := api.Request{User: "fan", Scene: "ranked"}
	replicas[1].Inject(func(*http.Request) bool { return false })
	page := blender.AskOn(api.Emergency, request)
	e2e.Equal(t, "items from the blender's memory", len(from(page, api.SourceEmergency))+len(from(page, api.SourcePopular)), api.DefaultCount)
	e2e.Contains(t, fmt.Sprint(page.Reasons), "candidates: ")
}

// newPredictor stands in for a user's prediction server, which scores an item by its year. It shows each request to see, which may block.
func newPredictor(t *testing.T, see func(*http.Request)) (rank string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ Instances []map[string]float64 }
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		see(r)
		var years []float64
		for _, instance := range asked.Instances {
			years = append(years, instance["item.year"])
		}
		_ = json.NewEncoder(w).Encode(map[string][]float64{"predictions": years})
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("rank: {http: %q, features: [item.year]}", server.URL)
}

func TestDeadlineTraceAndVersionsCrossTheHops(t *testing.T) {
	s := e2e.NewShop(t, "movies", "popular")
	s.Pipelines["popular"] += ", keep: {versions: 1}"
	s.Write("feeder.yaml", s.Config(""))
	old := s.Run("movies", "popular")
	var toCandidates, toPredictor atomic.Pointer[http.Header]
	rank := newPredictor(t, func(r *http.Request) { toPredictor.Store(&r.Header) })
	// With no cache, an old version's data can only come from reading that version.
	settings := e2e.ShopItems + "cache: false\nscenes: {default: {recall: {popular: 3}, " + rank + "}}"
	candidates, ranker := e2e.NewTurnstile(t, s.ServeWith(settings, "--role", "candidates").URL), s.ServeWith(settings, "--role", "ranker")
	blender := serveReady(s, settings+e2e.PeersAt(ranker.URL, candidates.URL), "--role", "blender")
	request := api.Request{Count: 3}
	scored := func(first int, years ...float64) (items []api.Item) {
		for i, year := range years {
			items = append(items, api.Item{ID: fmt.Sprint(first - i), Score: year, Source: "popular"})
		}
		return items
	}

	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	hurried := blender.In(t)
	hurried.Header.Set(api.TimeoutHeader, "100s")
	hurried.Header.Set("Traceparent", "00-"+trace+"-00f067aa0ba902b7-01")
	candidates.Inject(func(r *http.Request) bool {
		toCandidates.Store(new(r.Header.Clone()))
		return true
	})
	e2e.Equal(t, "items", hurried.Normal(request).Items, scored(3, 1973, 1972, 1971))
	// Recall must end by 55% of the time, and ranking by 95%. The predictor is two hops away.
	for header, most := range map[*http.Header]time.Duration{toCandidates.Load(): 55 * time.Second, toPredictor.Load(): 95 * time.Second} {
		e2e.Contains(t, header.Get("Traceparent"), trace)
		if left, err := time.ParseDuration(header.Get(api.TimeoutHeader)); err != nil || left <= 0 || left > most {
			t.Errorf("a hop was given %q, want at most %s", header.Get(api.TimeoutHeader), most)
		}
	}

	// during keeps a request waiting before its first hop.
	during := func(change func()) e2e.Served {
		d, wait := e2e.NewDam(t)
		defer d.Open()
		candidates.Inject(func(r *http.Request) bool {
			if r.URL.Path == rpc.RecallPath && !d.Reached.Load() {
				wait()
			}
			return true
		})
		held := blender.Begin(request)
		testwait.Until(t, "the request is held", d.Reached.Load)
		change()
		d.Open()
		return held()
	}
	republish := func(top int, pipelines ...string) map[string]string {
		s.Restock(func(n int, w *e2e.Ware) {
			w.Plays, w.Year = n, 3000+n
			if n > top {
				w.Plays = 0
			}
		})
		return s.Run(pipelines...)
	}

	t.Log("a request keeps its versions while every process moves on to new ones")
	page := during(func() {
		e2e.Equal(t, "items of the new versions", awaitVersions(blender, request, republish(399, "movies", "popular")).Items, scored(399, 3399, 3398, 3397))
	})
	e2e.Equal(t, "the held request's versions", page.Versions, old)
	e2e.Equal(t, "its items", page.Items, scored(3, 1973, 1972, 1971))

	t.Log("it starts over if one of them is retired")
	var newest map[string]string
	page = during(func() {
		republish(299, "popular")
		newest = republish(199, "popular")
	})
	e2e.Equal(t, "its step and list", []string{string(page.Step), page.Versions["popular"]}, []string{"normal", newest["popular"]})
	e2e.Equal(t, "its items", page.Items, scored(199, 3199, 3198, 3197))

	t.Log("a ranker that is gone leaves the order of recall")
	ranker.Stop()
	page = blender.AskOn(api.Unranked, request)
	e2e.Equal(t, "items", page.Items, scored(199, 199, 198, 197))
	e2e.Contains(t, fmt.Sprint(page.Reasons), "ranker: ")
}
