package recommend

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
	"feeder/test/e2e"
)

// offers asks for all that each path has. Its keys name the paths.
func offers(c *e2e.Counter, steps ...api.Step) map[string][]string {
	c.T.Helper()
	found := map[string][]string{}
	for _, step := range steps {
		c.Force(step)
		for _, scene := range append(shopSources(), "by-studio", "ranked", "promoted") {
			found[fmt.Sprint(scene, " on the step ", step)] = inOrder(c.AskOn(step, wholeOf(scene)).IDs())
		}
	}
	c.Force(api.Normal)
	return found
}

func wholeOf(scene string) api.Request {
	return api.Request{User: "omnivore", Scene: scene, Segment: "s10", Count: api.MaxCount}
}

// lostExactly checks that each path offered the first of the ids, and has lost them all and nothing else.
func lostExactly(t *testing.T, before, after map[string][]string, ids ...string) {
	t.Helper()
	for path, had := range before {
		e2e.Equal(t, path+": "+ids[0]+" was offered before", slices.Contains(had, ids[0]), true)
		e2e.Equal(t, path, after[path], allBut(had, ids...))
	}
}

func deletedItemsAreDropped(s *e2e.Shop, _ *e2e.Counter) {
	t := s.T
	index, settings := s.CableTo(localstack.Elasticsearch), shopScenes+"state: deletions"
	c := serveReady(s, settings)
	before := offers(c, api.Steps()...)
	gone := []string{"200", "321", "back\\slash"}
	s.Restock(func(_ int, w *e2e.Ware) { w.Gone = slices.Contains(gone, w.ID) })
	s.Run("tags")

	c.Force(api.Pumpkin)
	testwait.Until(t, "the fallback lists have followed", func() bool { return !slices.Contains(c.Ask(wholeOf("popular")).IDs(), gone[0]) })
	lostExactly(t, before, offers(c, api.Steps()...), gone...)
	e2e.Equal(t, "why_not", c.Normal(api.Request{WhyNot: gone}).WhyNot[gone[0]].Reason, api.Deleted)

	t.Log("they stay deleted through a rebuild from a source that has forgotten them, and so does a row that only the rebuild lacks")
	gone = append(gone, "201")
	s.Stock(slices.DeleteFunc(e2e.Wares(), func(w e2e.Ware) bool { return slices.Contains(gone, w.ID) }))
	s.On("tags").Do(0, "run", "--rebuild")
	c.Expect(http.StatusNoContent, http.MethodPost, "/v1/admin/flush", "")
	c.Force(api.Pumpkin)
	testwait.Until(t, "the fallback lists have followed", func() bool { return !slices.Contains(c.Ask(wholeOf("popular")).IDs(), "201") })
	lostExactly(t, before, offers(c, api.Steps()...), gone...)

	t.Log("they stay deleted while the index is down, also after a restart")
	index.SetCut(true)
	c.Expect(http.StatusNoContent, http.MethodPost, "/v1/admin/flush", "")
	want := allBut(before["popular on the step normal"], gone...)
	e2e.Equal(t, "items with the index down", inOrder(c.AskOn(api.Partial, wholeOf("popular")).IDs()), want)
	c.Stop()
	c = serveReady(s, settings)
	// New lists make it load its reserve again.
	s.Restock(func(_ int, w *e2e.Ware) { w.Plays++ })
	c.Force(api.Pumpkin)
	e2e.Equal(t, "fallback items after a restart", inOrder(awaitVersions(c, wholeOf("popular"), s.Run("popular")).IDs()), want)
	c.Force(api.Normal)
	e2e.Equal(t, "items after a restart", inOrder(c.AskOn(api.Partial, wholeOf("popular")).IDs()), want)
}

func blocksHoldOnEveryPath(s *e2e.Shop, _ *e2e.Counter) {
	t := s.T
	const settings = shopScenes + "pumpkin: {fixed: [9, 10, {id: extra-1, author: s1}, {id: extra-9, author: s1}, {id: extra-10, author: s10}]}"
	c := serveReady(s, settings)
	// The second pumpkin gets lists and rules from the server, and no page.
	x := e2e.NewTurnstile(t, c.URL)
	x.Inject(func(r *http.Request) bool { return r.URL.Path != api.Path })
	front, alone := s.PumpkinBefore(c.URL, settings), s.PumpkinBefore(x.URL, settings)
	testwait.Until(t, "the pumpkin has its lists", func() bool { return len(from(alone.Ask(wholeOf("popular")), api.SourcePopular)) > 0 })
	survey := func() map[string][]string {
		found := offers(c, api.Steps()...)
		found["through the pumpkin"] = inOrder(front.Normal(wholeOf("promoted")).IDs())
		found["the pumpkin's own"] = inOrder(alone.AskOn(api.Pumpkin, wholeOf("promoted")).IDs())
		return found
	}
	placed := func() []string {
		page := c.Normal(api.Request{Scene: "promoted"})
		e2e.Equal(t, "items on a page", len(page.Items), api.DefaultCount)
		return append(from(page, api.SourcePin), from(page, api.SourceInsert)...)
	}
	block := func(item string, rules ...string) {
		s.Changes.Send("[" + strings.Join(rules, ",") + "]")
		// The pumpkin has its rules from the server.
		testwait.Until(t, "the pumpkin blocks "+item, func() bool { return !slices.Contains(alone.Ask(wholeOf("popular")).IDs(), item) })
	}

	// The first survey fills the caches, which no block empties.
	open := survey()
	e2e.Equal(t, "pins and inserts", placed(), []string{"301", "309", "310", "321", "329", "330"})
	e2e.Equal(t, "the fixed items", from(alone.Ask(wholeOf("popular")), api.SourceFixed), []string{"extra-1", "extra-10", "extra-9"})

	films := []string{"9", "309", "329", "extra-9", `a"b`}
	var rules []string
	for _, id := range films {
		rules = append(rules, e2e.BlockRule("ban-"+id, id, 2))
	}
	block("9", rules...)
	withoutFilms := survey()
	lostExactly(t, open, withoutFilms, films...)
	e2e.Equal(t, "pins and inserts", placed(), []string{"301", "310", "321", "330"})

	block("10", e2e.BlockAuthorRule("s10"))
	withoutAuthor := survey()
	lostExactly(t, withoutFilms, withoutAuthor, append(waresWhere(func(w e2e.Ware) bool { return w.Studio == "s10" }), "extra-10")...)
	e2e.Equal(t, "pins and inserts", placed(), []string{"301", "321"})
	e2e.Equal(t, "why_not", c.Normal(api.Request{WhyNot: []string{"10"}}).WhyNot["10"].Reason, api.BlockedAuthor)

	t.Log("the pumpkin keeps them with the server gone")
	c.Stop()
	e2e.Equal(t, "items", inOrder(alone.AskOn(api.Pumpkin, wholeOf("promoted")).IDs()), withoutAuthor["the pumpkin's own"])
}

func pagesRepeatNothing(s *e2e.Shop, c *e2e.Counter) {
	t := s.T
	replicas := []*e2e.Counter{c, serveReady(s, shopScenes)}
	// Each edition turns the order round, so that what has been shown moves to where an offset would find it again.
	republished := map[int][]string{4: {"popular", "movies"}, 11: {"tags", "vectors"}, 18: {"popular", "movies"}}
	request := api.Request{User: "omnivore", Scene: "ranked", Count: 12}
	shownOn, editions := map[string]int{}, map[string]bool{}
	for n := range 25 {
		if pipelines := republished[n]; pipelines != nil {
			s.Restock(func(i int, w *e2e.Ware) {
				w.Plays, w.Rating, w.Embedding[0] = (i*n*7)%431, new(float64((i*n)%50)/10), -w.Embedding[0]
				w.Year += n
			})
			versions := s.Run(pipelines...)
			delete(versions, "tags")
			for _, replica := range replicas {
				awaitVersions(replica, request, versions)
			}
		}
		page := replicas[n%2].Normal(request)
		e2e.Equal(t, fmt.Sprint("items on page ", n+1), len(page.Items), request.Count)
		for _, id := range page.IDs() {
			if shownOn[id] != 0 {
				t.Fatalf("%q is on the pages %d and %d", id, shownOn[id], n+1)
			}
			shownOn[id] = n + 1
		}
		request.Page, editions[page.Versions["popular"]+page.Versions["vectors"]] = page.NextPage, true
	}
	e2e.Equal(t, "editions that the feed went through", len(editions), 4)
}

func TestRulesSurviveARestartWithRedisDown(t *testing.T) {
	s := e2e.NewShop(t, "movies", "popular", "editorial")
	const settings = e2e.ShopItems + "state: kept"
	redis := s.CableTo(localstack.Redis)
	refuses := func(c *e2e.Counter) {
		t.Helper()
		e2e.Contains(t, c.Expect(http.StatusServiceUnavailable, http.MethodGet, "/readyz", ""), "never had the rules")
		e2e.Contains(t, c.Expect(http.StatusServiceUnavailable, http.MethodPost, api.Path, "{}"), "never had the rules")
		c.Expect(http.StatusOK, http.MethodGet, "/healthz", "")
	}
	c := s.ServeWith(settings)
	refuses(c)

	s.Decree(e2e.BlockRule("ban", "2", 1), e2e.BlockAuthorRule("s3"))
	versions := s.Run("movies", "popular", "editorial")
	delete(versions, "editorial")
	c.Await("/readyz")
	c.Force(api.Pumpkin)
	awaitVersions(c, api.Request{}, versions)
	testwait.Until(t, "the lists are saved", func() bool { return holds(s, "kept/lists", versions["movies"], versions["popular"]) })
	c.Stop()

	redis.SetCut(true)
	c, fresh := s.ServeWith(settings), s.ServeWith(e2e.ShopItems)
	c.Expect(http.StatusOK, http.MethodGet, "/readyz", "")
	want := allBut(e2e.Numbered(1, 23), "2", "3", "23")
	for _, filters := range []string{`{}`, `{"studio":{"not_in":[]}}`, `{"year":{"lt":2000}}`} {
		page := c.AskOn(api.Pumpkin, api.Request{Filters: e2e.FiltersOf(t, filters)})
		e2e.Equal(t, "items with "+filters, page.IDs(), want)
		e2e.Equal(t, "the answer gives the rules' age", page.RulesAge != nil && *page.RulesAge > 0, true)
	}
	refuses(fresh)

	redis.SetCut(false)
	fresh.Await("/readyz")
	for _, server := range []*e2e.Counter{c, fresh} {
		testwait.Until(t, "it is back to normal", func() bool { return server.Ask(api.Request{}).Step == api.Normal })
		e2e.Equal(t, "items", server.Ask(api.Request{}).IDs(), want)
	}
}

// holds reports whether a file of the project has all of the texts.
func holds(s *e2e.Shop, name string, texts ...string) bool {
	content, _ := os.ReadFile(filepath.Join(s.Dir, name))
	return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(content), text) })
}
