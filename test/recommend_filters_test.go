package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"feeder/serving/api"
)

func seenAndExcludedAreDropped(_ *shop, c *counter) {
	t := c.t
	excluded := numbered(290, 350)
	want := allBut(waresWhere(func(ware) bool { return true }), numbered(1, 350)...)
	// More than a search is asked to leave out, so that the last of them are dropped afterwards.
	many := append(numbered(5000, 6100), excluded...)
	for _, source := range shopSources() {
		for _, exclude := range [][]string{excluded, many} {
			page := c.normal(api.Request{User: "veteran", Scene: source, Count: api.MaxCount, Exclude: exclude})
			equal(t, source+": items", inOrder(page.ids()), want)
			equal(t, source+": its own items", page.from(source), want)
		}
	}
}

func filtersMeanTheSameEverywhere(_ *shop, c *counter) {
	t := c.t
	rated := func(w ware, low, high float64) bool { return w.Rating != nil && *w.Rating >= low && *w.Rating <= high }
	for filters, keep := range map[string]func(ware) bool{
		`{"studio":"s3"}`:                        func(w ware) bool { return w.Studio == "s3" },
		`{"studio":{"not_in":["s1","s2"]}}`:      func(w ware) bool { return w.Studio != "s1" && w.Studio != "s2" },
		`{"studio":{"gte":"s8"}}`:                func(w ware) bool { return w.Studio >= "s8" },
		`{"studio":{"in":[]}}`:                   func(ware) bool { return false },
		`{"studio":{"not_in":[]}}`:               func(ware) bool { return true },
		`{"genres":[]}`:                          func(ware) bool { return false },
		`{"genres":["noir","g2"]}`:               func(w ware) bool { return slices.Contains(w.Genres, "noir") || w.Genres[1] == "g2" },
		`{"genres":{"not_in":["noir"]}}`:         func(w ware) bool { return !slices.Contains(w.Genres, "noir") },
		`{"year":[1971,"1972"]}`:                 func(w ware) bool { return w.Year == 1971 || w.Year == 1972 },
		`{"year":{"gt":1980.5,"lte":1983.5}}`:    func(w ware) bool { return w.Year >= 1981 && w.Year <= 1983 },
		`{"year":{"gt":1990,"lt":1980}}`:         func(ware) bool { return false },
		`{"rating":{"gte":0.1,"lte":0.3}}`:       func(w ware) bool { return rated(w, 0.1, 0.3) },
		`{"rating":{"gt":4.1,"lt":4.4}}`:         func(w ware) bool { return rated(w, 4.2, 4.3) },
		`{"rating":{"gt":4.09999999999,"lt":5}}`: func(w ware) bool { return rated(w, 4.1, 5) },
		`{"rating":{"gt":-1e300,"lt":1e-300}}`:   func(w ware) bool { return rated(w, 0, 0) },
		`{"rating":[0.7,3]}`:                     func(w ware) bool { return rated(w, 0.7, 0.7) || rated(w, 3, 3) },
		`{"rating":{"not_in":[0]}}`:              func(w ware) bool { return !rated(w, 0, 0) },
		`{"kids":false}`:                         func(w ware) bool { return !w.Kids },
		`{"released":{"lt":"2020-02-01"}}`:       func(w ware) bool { return w.Released.Year() == 2020 && w.Released.Month() == 1 },
		`{"language":"fi"}`:                      func(w ware) bool { return w.Language == "fi" },
		`{"language":"fi","kids":true}`:          func(w ware) bool { return w.Language == "fi" && w.Kids },
	} {
		for _, source := range append(shopSources(), "by-studio") {
			page := c.ask(api.Request{User: "omnivore", Scene: source, Count: api.MaxCount, Filters: filtersOf(t, filters)})
			if got, want := page.from(source), waresWhere(keep); page.Step != api.Normal || !slices.Equal(got, want) || len(page.Items) != len(want) {
				t.Errorf("%s with %s: step %s %q, %d items, of which its own lack %q and should lack %q",
					source, filters, page.Step, page.Reasons, len(page.Items), allBut(want, got...), allBut(got, want...))
			}
		}
	}

	for _, source := range []string{"tags", "vectors"} {
		for filters, want := range map[string]int{`{"year":1999}`: 8, `{"rating":{"gte":4.9}}`: 7, `{"language":"fi"}`: len(wares())} {
			page := c.normal(api.Request{User: "omnivore", Scene: source, Count: 1, Filters: filtersOf(t, filters), Explain: true})
			equal(t, source+" recalled, with "+filters, page.Explain.Sources[0].Recalled, want)
		}
	}
	contains(t, c.expect(http.StatusBadRequest, http.MethodPost, api.Path, `{"filters":{"decade":1999}}`), "filters.decade", "year")
	contains(t, c.expect(http.StatusBadRequest, http.MethodPost, api.Path, `{"filters":{"year":"recent"}}`), "filters.year")
}

func pagesStayFull(s *shop, _ *counter) {
	t := s.t
	// A new process has learnt no drop rate.
	c := s.serveReady(shopScenes)
	for _, source := range shopSources() {
		last := c.normal(api.Request{User: "omnivore", Scene: "narrow-" + source, Count: 1, Filters: filtersOf(t, `{"plays":600}`)})
		equal(t, source+": the one item that passes", last.ids(), []string{"400"})

		// One item in 16 passes.
		request := api.Request{User: "omnivore", Scene: "narrow-" + source, Count: 10, Filters: filtersOf(t, `{"language":"fi"}`)}
		var all []string
		for _, want := range []int{10, 10, 6} {
			page := c.normal(request)
			equal(t, source+": its items on a page", len(page.from(source)), want)
			all, request.Page = append(all, page.ids()...), page.NextPage
		}
		equal(t, source+": the feed", inOrder(all), waresWhere(func(w ware) bool { return w.Language == "fi" }))
		equal(t, source+": the token at the end", request.Page, "")
	}

	t.Log("a source is asked for more once every third item has kept being dropped")
	request := api.Request{Count: 1, Filters: filtersOf(t, `{"kids":false}`), Explain: true}
	popular := func() api.SourceReport {
		sources := c.normal(request).Explain.Sources
		return sources[slices.IndexFunc(sources, func(r api.SourceReport) bool { return r.Source == "popular" })]
	}
	first := popular()
	equal(t, "asked for and kept at first", []int{first.Asked, first.Kept}, []int{10, 7})
	for range 40 {
		popular()
	}
	last := popular()
	equal(t, "asked for and kept at last", []int{last.Asked, last.Kept}, []int{14, 10})
}

func textStaysData(_ *shop, c *counter) {
	t := c.t
	studios, err := json.Marshal(awkward())
	must(t, err)
	for _, text := range awkward() {
		quoted, err := json.Marshal(text)
		must(t, err)
		equal(t, "what the user and the tag "+text+" recall", c.normal(api.Request{User: text, Scene: "tags", Count: 2}).from("tags"), []string{text})
		equal(t, "the list "+text, c.normal(api.Request{Scene: "by-studio", Segment: text, Count: 2}).ids(), []string{text, "1"})
		for _, source := range shopSources() {
			request := api.Request{User: "omnivore", Scene: source, Count: len(awkward())}
			for _, column := range []string{"studio", "genres"} {
				request.Filters = api.Filters{column: quoted}
				page := c.normal(request)
				equal(t, fmt.Sprintf("%s with the %s %s", source, column, text), [][]string{page.ids(), page.from(source)}, [][]string{{text}, {text}})
			}
			request.Filters, request.Exclude = api.Filters{"studio": studios}, []string{text}
			equal(t, source+" without "+text, c.normal(request).from(source), inOrder(allBut(awkward(), text)))
		}
	}
	unheard := []string{"nul\x00", "\r\n", "\u2028", "\\u0041", "😀", " "}
	quoted, err := json.Marshal(map[string][]string{"not_in": unheard})
	must(t, err)
	for _, source := range shopSources() {
		page := c.normal(api.Request{User: "jaded", Scene: source, Count: api.MaxCount, Exclude: unheard, Filters: api.Filters{"studio": quoted}})
		equal(t, source+" for a user who has seen them all", page.from(source), inOrder(numbered(1, numberedWares)))
	}
}
