package recommend

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"feeder/serving/api"
	"feeder/test/e2e"
)

func seenAndExcludedAreDropped(_ *e2e.Shop, c *e2e.Counter) {
	t := c.T
	excluded := e2e.Numbered(290, 350)
	want := allBut(waresWhere(func(e2e.Ware) bool { return true }), e2e.Numbered(1, 350)...)
	// More than a search is asked to leave out, so that the last of them are dropped afterwards.
	many := append(e2e.Numbered(5000, 6100), excluded...)
	for _, source := range shopSources() {
		for _, exclude := range [][]string{excluded, many} {
			page := c.Normal(api.Request{User: "veteran", Scene: source, Count: api.MaxCount, Exclude: exclude})
			e2e.Equal(t, source+": items", inOrder(page.IDs()), want)
			e2e.Equal(t, source+": its own items", from(page, source), want)
		}
	}
}

func filtersMeanTheSameEverywhere(_ *e2e.Shop, c *e2e.Counter) {
	t := c.T
	studios1And2 := []string{"s1", "s2", `["s1"]`, `{s1}`}
	rated := func(w e2e.Ware, low, high float64) bool {
		return w.Rating != nil && *w.Rating >= low && *w.Rating <= high
	}
	for filters, keep := range map[string]func(e2e.Ware) bool{
		`{"studio":"s3"}`:                        func(w e2e.Ware) bool { return w.Studio == "s3" },
		`{"studio":["s1","s2"]}`:                 func(w e2e.Ware) bool { return slices.Contains(studios1And2, w.Studio) },
		`{"studio":{"not_in":["s1","s2"]}}`:      func(w e2e.Ware) bool { return !slices.Contains(studios1And2, w.Studio) },
		`{"studio":{"gte":"s8"}}`:                func(w e2e.Ware) bool { return w.Studio >= "s8" },
		`{"studio":{"in":[]}}`:                   func(e2e.Ware) bool { return false },
		`{"studio":{"not_in":[]}}`:               func(e2e.Ware) bool { return true },
		`{"genres":[]}`:                          func(e2e.Ware) bool { return false },
		`{"genres":["noir","g2"]}`:               func(w e2e.Ware) bool { return slices.Contains(w.Genres, "noir") || w.Genres[1] == "g2" },
		`{"genres":{"not_in":["noir"]}}`:         func(w e2e.Ware) bool { return !slices.Contains(w.Genres, "noir") },
		`{"year":[1971,"1972"]}`:                 func(w e2e.Ware) bool { return w.Year == 1971 || w.Year == 1972 },
		`{"year":{"gt":1980.5,"lte":1983.5}}`:    func(w e2e.Ware) bool { return w.Year >= 1981 && w.Year <= 1983 },
		`{"year":{"gt":1990,"lt":1980}}`:         func(e2e.Ware) bool { return false },
		`{"rating":{"gte":0.1,"lte":0.3}}`:       func(w e2e.Ware) bool { return rated(w, 0.1, 0.3) },
		`{"rating":{"gt":4.1,"lt":4.4}}`:         func(w e2e.Ware) bool { return rated(w, 4.2, 4.3) },
		`{"rating":{"gt":4.09999999999,"lt":5}}`: func(w e2e.Ware) bool { return rated(w, 4.1, 5) },
		`{"rating":{"gt":-1e300,"lt":1e-300}}`:   func(w e2e.Ware) bool { return rated(w, 0, 0) },
		`{"rating":[0.7,3]}`:                     func(w e2e.Ware) bool { return rated(w, 0.7, 0.7) || rated(w, 3, 3) },
		`{"rating":{"not_in":[0]}}`:              func(w e2e.Ware) bool { return !rated(w, 0, 0) },
		`{"kids":false}`:                         func(w e2e.Ware) bool { return !w.Kids },
		`{"released":{"lt":"2020-02-01"}}`:       func(w e2e.Ware) bool { return w.Released.Year() == 2020 && w.Released.Month() == 1 },
		`{"language":"fi"}`:                      func(w e2e.Ware) bool { return w.Language == "fi" },
		`{"language":"fi","kids":true}`:          func(w e2e.Ware) bool { return w.Language == "fi" && w.Kids },
	} {
		for _, source := range append(shopSources(), "by-studio") {
			page := c.Ask(api.Request{User: "omnivore", Scene: source, Count: api.MaxCount, Filters: e2e.FiltersOf(t, filters)})
			if got, want := from(page, source), waresWhere(keep); page.Step != api.Normal || !slices.Equal(got, want) || len(page.Items) != len(want) {
				t.Errorf("%s with %s: step %s %q, %d items, of which its own lack %q and should lack %q",
					source, filters, page.Step, page.Reasons, len(page.Items), allBut(want, got...), allBut(got, want...))
			}
		}
	}

	for _, source := range []string{"tags", "vectors"} {
		for filters, want := range map[string]int{`{"year":1999}`: 8, `{"rating":{"gte":4.9}}`: 7, `{"language":"fi"}`: len(e2e.Wares())} {
			page := c.Normal(api.Request{User: "omnivore", Scene: source, Count: 1, Filters: e2e.FiltersOf(t, filters), Explain: true})
			e2e.Equal(t, source+" recalled, with "+filters, page.Explain.Sources[0].Recalled, want)
		}
	}
	e2e.Contains(t, c.Expect(http.StatusBadRequest, http.MethodPost, api.Path, `{"filters":{"decade":1999}}`), "filters.decade", "year")
	e2e.Contains(t, c.Expect(http.StatusBadRequest, http.MethodPost, api.Path, `{"filters":{"year":"recent"}}`), "filters.year")
}

func pagesStayFull(s *e2e.Shop, _ *e2e.Counter) {
	t := s.T
	// A new process has learnt no drop rate.
	c := serveReady(s, shopScenes)
	for _, source := range shopSources() {
		last := c.Normal(api.Request{User: "omnivore", Scene: "narrow-" + source, Count: 1, Filters: e2e.FiltersOf(t, `{"plays":600}`)})
		e2e.Equal(t, source+": the one item that passes", last.IDs(), []string{"400"})

		// One item in 16 passes.
		request := api.Request{User: "omnivore", Scene: "narrow-" + source, Count: 10, Filters: e2e.FiltersOf(t, `{"language":"fi"}`)}
		var all []string
		for _, want := range []int{10, 10, 6} {
			page := c.Normal(request)
			e2e.Equal(t, source+": its items on a page", len(from(page, source)), want)
			all, request.Page = append(all, page.IDs()...), page.NextPage
		}
		e2e.Equal(t, source+": the feed", inOrder(all), waresWhere(func(w e2e.Ware) bool { return w.Language == "fi" }))
		e2e.Equal(t, source+": the token at the end", request.Page, "")
	}

	t.Log("a source is asked for more once every third item has kept being dropped")
	request := api.Request{Count: 1, Filters: e2e.FiltersOf(t, `{"kids":false}`), Explain: true}
	popular := func() api.SourceReport {
		sources := c.Normal(request).Explain.Sources
		return sources[slices.IndexFunc(sources, func(r api.SourceReport) bool { return r.Source == "popular" })]
	}
	first := popular()
	e2e.Equal(t, "asked for and kept at first", []int{first.Asked, first.Kept}, []int{10, 7})
	for range 40 {
		popular()
	}
	last := popular()
	e2e.Equal(t, "asked for and kept at last", []int{last.Asked, last.Kept}, []int{14, 10})
}

func textStaysData(_ *e2e.Shop, c *e2e.Counter) {
	t := c.T
	studios, err := json.Marshal(e2e.Awkward())
	e2e.Must(t, err)
	for _, text := range e2e.Awkward() {
		quoted, err := json.Marshal(text)
		e2e.Must(t, err)
		e2e.Equal(t, "what the user and the tag "+text+" recall", from(c.Normal(api.Request{User: text, Scene: "tags", Count: 2}), "tags"), []string{text})
		e2e.Equal(t, "the list "+text, c.Normal(api.Request{Scene: "by-studio", Segment: text, Count: 2}).IDs(), []string{text, "1"})
		for _, source := range shopSources() {
			request := api.Request{User: "omnivore", Scene: source, Count: len(e2e.Awkward())}
			for _, column := range []string{"studio", "genres"} {
				request.Filters = api.Filters{column: quoted}
				page := c.Normal(request)
				e2e.Equal(t, fmt.Sprintf("%s with the %s %s", source, column, text), [][]string{page.IDs(), from(page, source)}, [][]string{{text}, {text}})
			}
			request.Filters, request.Exclude = api.Filters{"studio": studios}, []string{text}
			e2e.Equal(t, source+" without "+text, from(c.Normal(request), source), inOrder(allBut(e2e.Awkward(), text)))
		}
	}
	unheard := []string{"nul\x00", "\r\n", "\u2028", "\\u0041", "😀", " "}
	quoted, err := json.Marshal(map[string][]string{"not_in": unheard})
	e2e.Must(t, err)
	for _, source := range shopSources() {
		page := c.Normal(api.Request{User: "jaded", Scene: source, Count: api.MaxCount, Exclude: unheard, Filters: api.Filters{"studio": quoted}})
		e2e.Equal(t, source+" for a user who has seen them all", from(page, source), inOrder(e2e.Numbered(1, e2e.NumberedWares)))
	}
}
