package recommend

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/test/e2e"
)

// shopScenes has a scene for each source alone, which takes the whole catalogue, and a narrow one of each.
const shopScenes = e2e.ShopItems + `user: {features: users, tags: likes, seen: seen}
scenes:
  default: {recall: {tags: 10, vectors: 15, popular: 10}}
  ranked:
    recall: {tags: 100, vectors: 100, popular: 100}
    rank: {linear: {recall: 1, recall.vectors: 2, item.rating: 0.5, "overlap(user.likes, item.genres)": 3}}
  promoted: {recall: {popular: 500}}
  tags: {recall: {tags: 500}}
  vectors: {recall: {vectors: 500}}
  popular: {recall: {popular: 500}}
  by-studio: {recall: {by-studio: 500}}
  narrow-tags: {recall: {tags: 1}}
  narrow-vectors: {recall: {vectors: 1}}
  narrow-popular: {recall: {popular: 1}}
`

func shopSources() []string { return []string{"tags", "vectors", "popular"} }

func promotionRule(action, item string, position int) string {
	return fmt.Sprintf(`{"id":"promote-%s","updated_at":%q,"action":%q,"item":%[1]q,"position":%[4]d,"scene":"promoted"}`, item, e2e.Minute(1), action, position)
}

func TestOneListsPipelineAloneServes(t *testing.T) {
	s := e2e.NewShop(t, "popular")
	c := s.CounterOf(s.Serve(), nil)
	e2e.Equal(t, "items before a first publish", c.Ask(api.Request{User: "7"}).IDs(), []string{})

	versions := s.Run("popular")
	var first e2e.Served
	testwait.Until(t, "the list is served", func() bool {
		first = c.Ask(api.Request{User: "7"})
		return first.Step == api.Normal
	})
	e2e.Equal(t, "versions", first.Versions, versions)
	e2e.Equal(t, "the first page", first.IDs(), e2e.Numbered(1, 20))
	e2e.Equal(t, "its first item", first.Items[0], api.Item{ID: "1", Score: 999, Source: "popular"})

	rest := c.Normal(api.Request{User: "7", Page: first.NextPage, Count: api.MaxCount})
	e2e.Equal(t, "the rest", rest.IDs(), append(e2e.Numbered(21, e2e.NumberedWares), e2e.Awkward()...))
	e2e.Equal(t, "the token at the end", rest.NextPage, "")
	e2e.Contains(t, c.Expect(http.StatusBadRequest, http.MethodPost, api.Path, `{"filters":{"year":1999}}`), "filters", "serving.item.features")
}

// The subtests share one publish. The last three change data, and each can also run alone.
func TestRecommendationsFromAllFiveKinds(t *testing.T) {
	s := e2e.NewShop(t, e2e.SortedKeys(e2e.ShopPipelines())...)
	s.TakeChanges()
	s.Decree(
		promotionRule("pin", "301", 1), promotionRule("pin", "309", 2), promotionRule("pin", "310", 3),
		promotionRule("insert", "321", 5), promotionRule("insert", "329", 6), promotionRule("insert", "330", 7), e2e.BlockRule("old", "off-sale", 1))
	vectors := s.On("vectors")
	vectors.Target = s.Addresses["milvus"]
	vectors.WithVectors()
	s.Run(e2e.SortedKeys(s.Pipelines)...)
	c := serveReady(s, shopScenes)

	for _, test := range []struct {
		name string
		run  func(*e2e.Shop, *e2e.Counter)
	}{
		{"an unknown user gets popular items", unknownUserGetsPopularItems},
		{"each source contributes and duplicates merge", sourcesContributeAndMerge},
		{"seen and excluded items are dropped", seenAndExcludedAreDropped},
		{"filters mean the same in every source", filtersMeanTheSameEverywhere},
		{"pages stay full under heavy filtering", pagesStayFull},
		{"users' text stays data", textStaysData},
		{"explain and why_not", explainAndWhyNot},
		{"an incompatible space is skipped and said", incompatibleSpaceIsSkipped},
		{"roles answer as one process does", rolesAnswerAsOneProcess},
		{"blocks hold on every path", blocksHoldOnEveryPath},
		{"deleted items are dropped from every source", deletedItemsAreDropped},
		{"25 pages repeat nothing across replicas and versions", pagesRepeatNothing},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(s.In(t), c.In(t)) })
	}
}

func unknownUserGetsPopularItems(_ *e2e.Shop, c *e2e.Counter) {
	t := c.T
	for _, user := range []string{"stranger", ""} {
		for _, scene := range []string{"default", "tags", "vectors"} {
			page := c.Normal(api.Request{User: user, Scene: scene, Count: 30, Explain: true})
			e2e.Equal(t, scene+": items", page.IDs(), e2e.Numbered(1, 30))
			e2e.Equal(t, scene+": items from the list", len(from(page, "popular")), 30)
			e2e.Equal(t, "the user is found", page.Explain.UserFound, false)
		}
	}
	e2e.Equal(t, "a segment's items", c.Normal(api.Request{Scene: "by-studio", Segment: "s3", Count: 3}).IDs(), []string{"3", "23", "43"})
}

func sourcesContributeAndMerge(_ *e2e.Shop, c *e2e.Counter) {
	t := c.T
	page := c.Normal(api.Request{User: "fan", Count: 23, Explain: true})
	e2e.Equal(t, "items", inOrder(page.IDs()), inOrder(e2e.Numbered(1, 23)))
	recalledBy := map[string][]string{}
	for i, item := range page.Explain.Items {
		for source := range item.Sources {
			recalledBy[source] = inOrder(append(recalledBy[source], item.ID))
		}
		_, ok := item.Sources[page.Items[i].Source]
		e2e.Equal(t, item.ID+" was recalled by the source that it names", ok, true)
	}
	e2e.Equal(t, "who recalled what", recalledBy, map[string][]string{
		"popular": inOrder(e2e.Numbered(1, 10)), "tags": inOrder(e2e.Numbered(8, 17)), "vectors": inOrder(e2e.Numbered(9, 23)),
	})
	e2e.Equal(t, "the first two, which all three recalled", inOrder(page.IDs()[:2]), []string{"10", "9"})
	e2e.Equal(t, "pipelines with a version", e2e.SortedKeys(page.Versions), []string{"editorial", "movies", "popular", "tags", "users", "vectors"})
}

func explainAndWhyNot(s *e2e.Shop, c *e2e.Counter) {
	t := s.T
	request := api.Request{User: "veteran", Scene: "ranked", Count: 5, Exclude: []string{"301"}, Filters: e2e.FiltersOf(t, `{"language":"en"}`)}
	first := c.Normal(request)
	e2e.Equal(t, "an explanation that nobody asked for", first.Explain, nil)
	request.Page = first.NextPage
	second := c.Normal(request)
	request.Explain, request.WhyNot = true, []string{"1", "301", "304", "off-sale", "350", first.Items[0].ID, second.Items[0].ID}
	page := c.Normal(request)
	e2e.Equal(t, "the page with an explanation", page.Items, second.Items)
	filtered := func(reason api.Drop) api.Verdict { return api.Verdict{Stage: api.StageFilter, Reason: reason} }
	e2e.Equal(t, "why_not", page.WhyNot, map[string]api.Verdict{
		"1": filtered(api.Seen), "301": filtered(api.Excluded), "304": filtered(api.Filtered), "off-sale": filtered(api.Blocked),
		first.Items[0].ID: filtered(api.Shown), "350": {Stage: api.StageRank, Reason: api.Outscored},
		second.Items[0].ID: {Stage: api.StagePage, Reason: api.Returned},
	})
	e2e.Equal(t, "why_not of an item that no source has", c.Normal(api.Request{User: "fan", WhyNot: []string{"200"}}).WhyNot["200"],
		api.Verdict{Stage: api.StageRecall, Reason: api.NotRecalled})

	var stages []api.Stage
	counts, dropped := map[api.Stage]int{}, 0
	for _, stage := range page.Explain.Stages {
		stages, counts[stage.Stage] = append(stages, stage.Stage), stage.Count
	}
	for _, n := range page.Explain.Dropped {
		dropped += n
	}
	e2e.Equal(t, "stages", stages, []api.Stage{api.StageUser, api.StageRecall, api.StageFilter, api.StageRank, api.StageBlend, api.StagePage})
	e2e.Equal(t, "recalled less dropped, and ranked", []int{counts[api.StageRecall] - dropped, counts[api.StageRank]}, []int{counts[api.StageFilter], counts[api.StageFilter]})
	e2e.Equal(t, "returned", counts[api.StagePage], 5)
	for _, source := range page.Explain.Sources {
		e2e.Equal(t, source.Source+": version", source.Version, page.Versions[source.Source])
	}
	for i, item := range page.Explain.Items {
		w := e2e.Wares()[slices.IndexFunc(e2e.Wares(), func(w e2e.Ware) bool { return w.ID == item.ID })]
		if want := item.Recall + 2*item.Sources["vectors"] + *w.Rating/2 + 3; !near(item.Rank, want) || page.Items[i].Score != item.Rank {
			t.Errorf("%+v has the score %v, and the formula gives %v", item, page.Items[i].Score, want)
		}
	}

	open := serveReady(s, shopScenes+"explain: true")
	for _, token := range []string{"", "Bearer not-" + e2e.ShopOperator} {
		c.Header.Set("Authorization", token)
		open.Header.Set("Authorization", token)
		for field, body := range map[string]string{"explain": `{"explain":true}`, "why_not": `{"why_not":["1"]}`} {
			e2e.Contains(t, c.Expect(http.StatusForbidden, http.MethodPost, api.Path, body), field+":")
			e2e.Contains(t, open.Expect(http.StatusOK, http.MethodPost, api.Path, body), `"`+field+`":{`)
		}
	}
}

func near(got, want float64) bool { return got-want < 1e-4 && want-got < 1e-4 }

func incompatibleSpaceIsSkipped(s *e2e.Shop, _ *e2e.Counter) {
	t := s.T
	c := serveReady(s, e2e.ShopItems+"user: {features: migrants, tags: likes}\nscenes: {default: {recall: {tags: 10, vectors: 15, popular: 10}}}")
	page := c.AskOn(api.Partial, api.Request{User: "fan", Count: 17})
	e2e.Equal(t, "items", inOrder(page.IDs()), inOrder(e2e.Numbered(1, 17)))
	e2e.Equal(t, "the version of the vectors", page.Versions["vectors"], "")
	e2e.Contains(t, fmt.Sprint(page.Reasons), "vectors: ", "m1", "m2")

	c.Force(api.Emergency)
	page = c.AskOn(api.Emergency, api.Request{User: "fan"})
	e2e.Equal(t, "items from the blender's memory", from(page, api.SourcePopular), inOrder(e2e.Numbered(1, 20)))
}
