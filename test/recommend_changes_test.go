package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
)

// offers asks for all that each path has. Its keys name the paths.
func offers(c *counter, steps ...api.Step) map[string][]string {
	c.t.Helper()
	found := map[string][]string{}
	for _, step := range steps {
		c.force(step)
		for _, scene := range append(shopSources(), "by-studio", "ranked", "promoted") {
			found[fmt.Sprint(scene, " on the step ", step)] = inOrder(c.askOn(step, wholeOf(scene)).ids())
		}
	}
	c.force(api.Normal)
	return found
}

func wholeOf(scene string) api.Request {
	return api.Request{User: "omnivore", Scene: scene, Segment: "s10", Count: api.MaxCount}
}

// lostExactly checks that each path offered the first of the ids, and has lost them all and nothing else.
func lostExactly(t *testing.T, before, after map[string][]string, ids ...string) {
	t.Helper()
	for path, had := range before {
		equal(t, path+": "+ids[0]+" was offered before", slices.Contains(had, ids[0]), true)
		equal(t, path, after[path], allBut(had, ids...))
	}
}

func deletedItemsAreDropped(s *shop, _ *counter) {
	t := s.t
	index, settings := s.cableTo(localstack.Elasticsearch), shopScenes+"state: deletions"
	c := s.serveReady(settings)
	before := offers(c, api.Steps()...)
	gone := []string{"200", "321", "back\\slash"}
	s.restock(func(_ int, w *ware) { w.Gone = slices.Contains(gone, w.ID) })
	s.run("tags")

	c.force(api.Pumpkin)
	testwait.Until(t, "the fallback lists have followed", func() bool { return !slices.Contains(c.ask(wholeOf("popular")).ids(), gone[0]) })
	lostExactly(t, before, offers(c, api.Steps()...), gone...)
	equal(t, "why_not", c.normal(api.Request{WhyNot: gone}).WhyNot[gone[0]].Reason, api.Deleted)

	t.Log("they stay deleted through a rebuild from a source that has forgotten them, and so does a row that only the rebuild lacks")
	gone = append(gone, "201")
	s.stock(slices.DeleteFunc(wares(), func(w ware) bool { return slices.Contains(gone, w.ID) }))
	s.on("tags").do(0, "run", "--rebuild")
	c.expect(http.StatusNoContent, http.MethodPost, "/v1/admin/flush", "")
	c.force(api.Pumpkin)
	testwait.Until(t, "the fallback lists have followed", func() bool { return !slices.Contains(c.ask(wholeOf("popular")).ids(), "201") })
	lostExactly(t, before, offers(c, api.Steps()...), gone...)

	t.Log("they stay deleted while the index is down, also after a restart")
	index.setCut(true)
	c.expect(http.StatusNoContent, http.MethodPost, "/v1/admin/flush", "")
	want := allBut(before["popular on the step normal"], gone...)
	equal(t, "items with the index down", inOrder(c.askOn(api.Partial, wholeOf("popular")).ids()), want)
	c.stop()
	c = s.serveReady(settings)
	// New lists make it load its reserve again.
	s.restock(func(_ int, w *ware) { w.Plays++ })
	c.force(api.Pumpkin)
	equal(t, "fallback items after a restart", inOrder(c.awaitVersions(wholeOf("popular"), s.run("popular")).ids()), want)
	c.force(api.Normal)
	equal(t, "items after a restart", inOrder(c.askOn(api.Partial, wholeOf("popular")).ids()), want)
}

func blocksHoldOnEveryPath(s *shop, _ *counter) {
	t := s.t
	const settings = shopScenes + "pumpkin: {fixed: [9, 10, {id: extra-1, author: s1}, {id: extra-9, author: s1}, {id: extra-10, author: s10}]}"
	c := s.serveReady(settings)
	// The second pumpkin gets lists and rules from the server, and no page.
	x := newTurnstile(t, c.url)
	x.inject(func(r *http.Request) bool { return r.URL.Path != api.Path })
	front, alone := s.pumpkinBefore(c.url, settings), s.pumpkinBefore(x.url, settings)
	testwait.Until(t, "the pumpkin has its lists", func() bool { return len(alone.ask(wholeOf("popular")).from(api.SourcePopular)) > 0 })
	survey := func() map[string][]string {
		found := offers(c, api.Steps()...)
		found["through the pumpkin"] = inOrder(front.normal(wholeOf("promoted")).ids())
		found["the pumpkin's own"] = inOrder(alone.askOn(api.Pumpkin, wholeOf("promoted")).ids())
		return found
	}
	placed := func() []string {
		page := c.normal(api.Request{Scene: "promoted"})
		equal(t, "items on a page", len(page.Items), api.DefaultCount)
		return append(page.from(api.SourcePin), page.from(api.SourceInsert)...)
	}
	block := func(item string, rules ...string) {
		s.changes.send("[" + strings.Join(rules, ",") + "]")
		// The pumpkin has its rules from the server.
		testwait.Until(t, "the pumpkin blocks "+item, func() bool { return !slices.Contains(alone.ask(wholeOf("popular")).ids(), item) })
	}

	// The first survey fills the caches, which no block empties.
	open := survey()
	equal(t, "pins and inserts", placed(), []string{"301", "309", "310", "321", "329", "330"})
	equal(t, "the fixed items", alone.ask(wholeOf("popular")).from(api.SourceFixed), []string{"extra-1", "extra-10", "extra-9"})

	films := []string{"9", "309", "329", "extra-9", `a"b`}
	var rules []string
	for _, id := range films {
		rules = append(rules, blockRule("ban-"+id, id, 2))
	}
	block("9", rules...)
	withoutFilms := survey()
	lostExactly(t, open, withoutFilms, films...)
	equal(t, "pins and inserts", placed(), []string{"301", "310", "321", "330"})

	block("10", blockAuthorRule("s10"))
	withoutAuthor := survey()
	lostExactly(t, withoutFilms, withoutAuthor, append(waresWhere(func(w ware) bool { return w.Studio == "s10" }), "extra-10")...)
	equal(t, "pins and inserts", placed(), []string{"301", "321"})
	equal(t, "why_not", c.normal(api.Request{WhyNot: []string{"10"}}).WhyNot["10"].Reason, api.BlockedAuthor)

	t.Log("the pumpkin keeps them with the server gone")
	c.stop()
	equal(t, "items", inOrder(alone.askOn(api.Pumpkin, wholeOf("promoted")).ids()), withoutAuthor["the pumpkin's own"])
}

func pagesRepeatNothing(s *shop, c *counter) {
	t := s.t
	replicas := []*counter{c, s.serveReady(shopScenes)}
	// Each edition turns the order round, so that what has been shown moves to where an offset would find it again.
	republished := map[int][]string{4: {"popular", "movies"}, 11: {"tags", "vectors"}, 18: {"popular", "movies"}}
	request := api.Request{User: "omnivore", Scene: "ranked", Count: 12}
	shownOn, editions := map[string]int{}, map[string]bool{}
	for n := range 25 {
		if pipelines := republished[n]; pipelines != nil {
			s.restock(func(i int, w *ware) {
				w.Plays, w.Rating, w.Embedding[0] = (i*n*7)%431, new(float64((i*n)%50)/10), -w.Embedding[0]
				w.Year += n
			})
			versions := s.run(pipelines...)
			delete(versions, "tags")
			for _, replica := range replicas {
				replica.awaitVersions(request, versions)
			}
		}
		page := replicas[n%2].normal(request)
		equal(t, fmt.Sprint("items on page ", n+1), len(page.Items), request.Count)
		for _, id := range page.ids() {
			if shownOn[id] != 0 {
				t.Fatalf("%q is on the pages %d and %d", id, shownOn[id], n+1)
			}
			shownOn[id] = n + 1
		}
		request.Page, editions[page.Versions["popular"]+page.Versions["vectors"]] = page.NextPage, true
	}
	equal(t, "editions that the feed went through", len(editions), 4)
}

func TestRulesSurviveARestartWithRedisDown(t *testing.T) {
	s := newShop(t, "movies", "popular", "editorial")
	const settings = shopItems + "state: kept"
	redis := s.cableTo(localstack.Redis)
	refuses := func(c *counter) {
		t.Helper()
		contains(t, c.expect(http.StatusServiceUnavailable, http.MethodGet, "/readyz", ""), "never had the rules")
		contains(t, c.expect(http.StatusServiceUnavailable, http.MethodPost, api.Path, "{}"), "never had the rules")
		c.expect(http.StatusOK, http.MethodGet, "/healthz", "")
	}
	c := s.serveWith(settings)
	refuses(c)

	s.decree(blockRule("ban", "2", 1), blockAuthorRule("s3"))
	versions := s.run("movies", "popular", "editorial")
	delete(versions, "editorial")
	c.await("/readyz")
	c.force(api.Pumpkin)
	c.awaitVersions(api.Request{}, versions)
	testwait.Until(t, "the lists are saved", func() bool { return s.holds("kept/lists", versions["movies"], versions["popular"]) })
	c.stop()

	redis.setCut(true)
	c, fresh := s.serveWith(settings), s.serveWith(shopItems)
	c.expect(http.StatusOK, http.MethodGet, "/readyz", "")
	want := allBut(numbered(1, 23), "2", "3", "23")
	for _, filters := range []string{`{}`, `{"studio":{"not_in":[]}}`, `{"year":{"lt":2000}}`} {
		page := c.askOn(api.Pumpkin, api.Request{Filters: filtersOf(t, filters)})
		equal(t, "items with "+filters, page.ids(), want)
		equal(t, "the answer gives the rules' age", page.RulesAge != nil && *page.RulesAge > 0, true)
	}
	refuses(fresh)

	redis.setCut(false)
	fresh.await("/readyz")
	for _, server := range []*counter{c, fresh} {
		testwait.Until(t, "it is back to normal", func() bool { return server.ask(api.Request{}).Step == api.Normal })
		equal(t, "items", server.ask(api.Request{}).ids(), want)
	}
}

// holds reports whether a file of the project has all of the texts.
func (s *shop) holds(name string, texts ...string) bool {
	content, _ := os.ReadFile(filepath.Join(s.dir, name))
	return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(content), text) })
}
