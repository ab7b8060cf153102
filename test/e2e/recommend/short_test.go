package recommend

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/store/milvus/milvustest"
	"feeder/serving/api"
	"feeder/serving/data"
	"feeder/test/e2e"
)

func TestAShortPageIsNormalOnlyIfTheSourcesHaveNoMore(t *testing.T) {
	const size, indexed = data.MaxDepth + 50, 5000
	s := e2e.NewShop(t, "users", "movies", "tags", "vectors")
	s.Pipelines["movies"] = "kind: features, source: {file: wares.csv}, key: id, select: [bucket, place, shelf]"
	s.Pipelines["tags"] = "kind: tags, source: {file: wares.csv}, key: id, tags: genre, fields: [plays]"
	s.Pipelines["vectors"] = "kind: vectors, source: {file: vectors.csv}, key: id, vector: {column: embedding, space: m1}, fields: [bucket]"
	s.Pipelines["popular"] = fmt.Sprintf("kind: lists, source: {file: wares.csv}, item: id, score: plays, top: %d", size)
	s.Pipelines["shelves"] = "kind: lists, source: {file: wares.csv}, item: id, score: plays, group_by: shelf"
	s.Write("feeder.yaml", s.Config(""))
	var wares, vectors strings.Builder
	wares.WriteString("id,genre,bucket,place,plays,shelf\n")
	vectors.WriteString("id,bucket,embedding\n")
	random := rand.New(rand.NewPCG(1, 1))
	for n := range size {
		fmt.Fprintf(&wares, "%d,film,%d,%[1]d,%[3]d,s%d\n", n, n%100, size-n, n%1000)
		if n < indexed {
			fmt.Fprintf(&vectors, "%d,%d,\"[%f,%f]\"\n", n, n%100, random.NormFloat64(), random.NormFloat64())
		}
	}
	s.Write("wares.csv", wares.String())
	s.Write("vectors.csv", vectors.String())
	s.Run("users", "movies", "tags", "vectors", "popular", "shelves")

	proxy := milvustest.Proxy(t, s.Addresses[localstack.Milvus])
	s.Addresses[localstack.Milvus] = proxy.Address()
	const settings = `user: {features: users, tags: likes}
item: {features: movies, index: off}
scenes: {vectors: {recall: {vectors: 100}}, tags: {recall: {tags: {order_by: plays}}}, popular: {recall: popular}, shelves: {recall: shelves}}`
	candidates := s.ServeWith(settings, "--role", "candidates")
	c := serveReady(s, settings+fmt.Sprintf("\npeers: {candidates: %q}", candidates.URL), "--role", "blender")
	ask := func(scene, filters string) api.Request {
		return api.Request{User: "omnivore", Scene: scene, Count: 100, Filters: e2e.FiltersOf(t, filters)}
	}

	t.Log("a filter that leaves 8% of an HNSW index")
	e2e.Equal(t, "items from the index", len(from(c.Normal(ask("vectors", `{"bucket":{"lt":8}}`)), "vectors")), 100)
	t.Log("a filter that chooses one list")
	e2e.Equal(t, "items of the list", len(c.Normal(ask("shelves", `{"shelf":"s999"}`)).Items), 10)

	t.Log("the matches lie deeper than a request goes, or in lists that it does not read")
	for _, scene := range []string{"tags", "popular", "shelves"} {
		page := c.AskOn(api.Partial, ask(scene, fmt.Sprintf(`{"place":{"gte":%d}}`, data.MaxDepth)))
		e2e.Contains(t, fmt.Sprint(page.Reasons), scene+": has more candidates")
	}

	t.Log("the search cannot be topped up, and that is not remembered")
	proxy.Inject(func(method string, forward func() error) error {
		if method == "Query" {
			return errors.New("no queries today")
		}
		return forward()
	})
	narrow := ask("vectors", `{"bucket":7,"place":{"lt":5000}}`)
	e2e.Contains(t, fmt.Sprint(c.AskOn(api.Partial, narrow).Reasons), "vectors: has more candidates")
	proxy.Heal()
	e2e.Equal(t, "items from the index", len(from(c.Ask(narrow), "vectors")), indexed/100)
}

func TestAnAnswerIsNotNormalWithoutAColumnThatShapesIt(t *testing.T) {
	s := e2e.NewShop(t, "users", "movies", "popular", "editorial")
	s.Decree(e2e.BlockAuthorRule("s1"))
	s.Run("users", "movies", "popular", "editorial")
	for settings, reason := range map[string]string{
		e2e.ShopItems + "user: {features: users, seen: watched}": `users: this version has no column "watched"`,
		"item: {features: movies}":                               "a rule blocks an author, and cannot be applied",
	} {
		e2e.Contains(t, fmt.Sprint(serveReady(s, settings).AskOn(api.Partial, api.Request{User: "veteran"}).Reasons), reason)
	}
	unused := serveReady(s, e2e.ShopItems+"user: {features: users, tags: liked}").Normal(api.Request{User: "veteran"})
	e2e.Contains(t, fmt.Sprint(unused.Notes), `no column "liked"`)
}
