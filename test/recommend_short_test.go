package test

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
)

func TestAShortPageIsNormalOnlyIfTheSourcesHaveNoMore(t *testing.T) {
	const size, indexed = data.MaxDepth + 50, 5000
	s := newShop(t, "users", "movies", "tags", "vectors")
	s.pipelines["movies"] = "kind: features, source: {file: wares.csv}, key: id, select: [bucket, place, shelf]"
	s.pipelines["tags"] = "kind: tags, source: {file: wares.csv}, key: id, tags: genre, fields: [plays]"
	s.pipelines["vectors"] = "kind: vectors, source: {file: vectors.csv}, key: id, vector: {column: embedding, space: m1}, fields: [bucket]"
	s.pipelines["popular"] = fmt.Sprintf("kind: lists, source: {file: wares.csv}, item: id, score: plays, top: %d", size)
	s.pipelines["shelves"] = "kind: lists, source: {file: wares.csv}, item: id, score: plays, group_by: shelf"
	s.write("feeder.yaml", s.config(""))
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
	s.write("wares.csv", wares.String())
	s.write("vectors.csv", vectors.String())
	s.run("users", "movies", "tags", "vectors", "popular", "shelves")

	proxy := milvustest.Proxy(t, s.addresses[localstack.Milvus])
	s.addresses[localstack.Milvus] = proxy.Address()
	const settings = `user: {features: users, tags: likes}
item: {features: movies, index: off}
scenes: {vectors: {recall: {vectors: 100}}, tags: {recall: {tags: {order_by: plays}}}, popular: {recall: popular}, shelves: {recall: shelves}}`
	candidates := s.serveWith(settings, "--role", "candidates")
	c := s.serveReady(settings+fmt.Sprintf("\npeers: {candidates: %q}", candidates.url), "--role", "blender")
	ask := func(scene, filters string) api.Request {
		return api.Request{User: "omnivore", Scene: scene, Count: 100, Filters: filtersOf(t, filters)}
	}

	t.Log("a filter that leaves 8% of an HNSW index")
	equal(t, "items from the index", len(c.normal(ask("vectors", `{"bucket":{"lt":8}}`)).from("vectors")), 100)
	t.Log("a filter that chooses one list")
	equal(t, "items of the list", len(c.normal(ask("shelves", `{"shelf":"s999"}`)).Items), 10)

	t.Log("the matches lie deeper than a request goes, or in lists that it does not read")
	for _, scene := range []string{"tags", "popular", "shelves"} {
		page := c.askOn(api.Partial, ask(scene, fmt.Sprintf(`{"place":{"gte":%d}}`, data.MaxDepth)))
		contains(t, fmt.Sprint(page.Reasons), scene+": has more candidates")
	}

	t.Log("the search cannot be topped up, and that is not remembered")
	proxy.Inject(func(method string, forward func() error) error {
		if method == "Query" {
			return errors.New("no queries today")
		}
		return forward()
	})
	narrow := ask("vectors", `{"bucket":7,"place":{"lt":5000}}`)
	contains(t, fmt.Sprint(c.askOn(api.Partial, narrow).Reasons), "vectors: has more candidates")
	proxy.Heal()
	equal(t, "items from the index", len(c.ask(narrow).from("vectors")), indexed/100)
}

func TestAnAnswerIsNotNormalWithoutAColumnThatShapesIt(t *testing.T) {
	s := newShop(t, "users", "movies", "popular", "editorial")
	s.decree(blockAuthorRule("s1"))
	s.run("users", "movies", "popular", "editorial")
	for settings, reason := range map[string]string{
		shopItems + "user: {features: users, seen: watched}": `users: this version has no column "watched"`,
		"item: {features: movies}":                           "a rule blocks an author, and cannot be applied",
	} {
		contains(t, fmt.Sprint(s.serveReady(settings).askOn(api.Partial, api.Request{User: "veteran"}).Reasons), reason)
	}
	unused := s.serveReady(shopItems + "user: {features: users, tags: liked}").normal(api.Request{User: "veteran"})
	contains(t, fmt.Sprint(unused.Notes), `no column "liked"`)
}
