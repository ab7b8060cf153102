package test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
)

// shopScenes has a scene for each source alone, which takes the whole catalogue, and a narrow one of each.
const shopScenes = shopItems + `user: {features: users, tags: likes, seen: seen}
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
	return fmt.Sprintf(`{"id":"promote-%s","updated_at":%q,"action":%q,"item":%[1]q,"position":%[4]d,"scene":"promoted"}`, item, minute(1), action, position)
}

func TestOneListsPipelineAloneServes(t *testing.T) {
	s := newShop(t, "popular")
	c := s.counterOf(s.serve(), nil)
	equal(t, "items before a first publish", c.ask(api.Request{User: "7"}).ids(), []string{})

	versions := s.run("popular")
	var first served
	testwait.Until(t, "the list is served", func() bool {
		first = c.ask(api.Request{User: "7"})
		return first.Step == api.Normal
	})
	equal(t, "versions", first.Versions, versions)
	equal(t, "the first page", first.ids(), numbered(1, 20))
	equal(t, "its first item", first.Items[0], api.Item{ID: "1", Score: 999, Source: "popular"})

	rest := c.normal(api.Request{User: "7", Page: first.NextPage, Count: api.MaxCount})
	equal(t, "the rest", rest.ids(), append(numbered(21, numberedWares), awkward()...))
	equal(t, "the token at the end", rest.NextPage, "")
	contains(t, c.expect(http.StatusBadRequest, http.MethodPost, api.Path, `{"filters":{"year":1999}}`), "filters", "serving.item.features")
}

// The subtests share one publish. The last three change data, and each can also run alone.
func TestRecommendationsFromAllFiveKinds(t *testing.T) {
	s := newShop(t, sortedKeys(shopPipelines())...)
	s.takeChanges()
	s.decree(
		promotionRule("pin", "301", 1), promotionRule("pin", "309", 2), promotionRule("pin", "310", 3),
		promotionRule("insert", "321", 5), promotionRule("insert", "329", 6), promotionRule("insert", "330", 7), blockRule("old", "off-sale", 1))
	vectors := s.on("vectors")
	vectors.target = s.addresses["milvus"]
	vectors.withVectors()
	s.run(sortedKeys(s.pipelines)...)
	c := s.serveReady(shopScenes)

	for _, test := range []struct {
		name string
		run  func(*shop, *counter)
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
		t.Run(test.name, func(t *testing.T) { test.run(s.in(t), c.in(t)) })
	}
}

func unknownUserGetsPopularItems(_ *shop, c *counter) {
	t := c.t
	for _, user := range []string{"stranger", ""} {
		for _, scene := range []string{"default", "tags", "vectors"} {
			page := c.normal(api.Request{User: user, Scene: scene, Count: 30, Explain: true})
			equal(t, scene+": items", page.ids(), numbered(1, 30))
			equal(t, scene+": items from the list", len(page.from("popular")), 30)
			equal(t, "the user is found", page.Explain.UserFound, false)
		}
	}
	equal(t, "a segment's items", c.normal(api.Request{Scene: "by-studio", Segment: "s3", Count: 3}).ids(), []string{"3", "23", "43"})
}

func sourcesContributeAndMerge(_ *shop, c *counter) {
	t := c.t
	page := c.normal(api.Request{User: "fan", Count: 23, Explain: true})
	equal(t, "items", inOrder(page.ids()), inOrder(numbered(1, 23)))
	recalledBy := map[string][]string{}
	for i, item := range page.Explain.Items {
		for source := range item.Sources {
			recalledBy[source] = inOrder(append(recalledBy[source], item.ID))
		}
		_, ok := item.Sources[page.Items[i].Source]
		equal(t, item.ID+" was recalled by the source that it names", ok, true)
	}
	equal(t, "who recalled what", recalledBy, map[string][]string{
		"popular": inOrder(numbered(1, 10)), "tags": inOrder(numbered(8, 17)), "vectors": inOrder(numbered(9, 23)),
	})
	equal(t, "the first two, which all three recalled", inOrder(page.ids()[:2]), []string{"10", "9"})
	equal(t, "pipelines with a version", sortedKeys(page.Versions), []string{"editorial", "movies", "popular", "tags", "users", "vectors"})
}

func explainAndWhyNot(s *shop, c *counter) {
	t := s.t
	request := api.Request{User: "veteran", Scene: "ranked", Count: 5, Exclude: []string{"301"}, Filters: filtersOf(t, `{"language":"en"}`)}
	first := c.normal(request)
	equal(t, "an explanation that nobody asked for", first.Explain, nil)
	request.Page = first.NextPage
	second := c.normal(request)
	request.Explain, request.WhyNot = true, []string{"1", "301", "304", "off-sale", "350", first.Items[0].ID, second.Items[0].ID}
	page := c.normal(request)
	equal(t, "the page with an explanation", page.Items, second.Items)
	filtered := func(reason api.Drop) api.Verdict { return api.Verdict{Stage: api.StageFilter, Reason: reason} }
	equal(t, "why_not", page.WhyNot, map[string]api.Verdict{
		"1": filtered(api.Seen), "301": filtered(api.Excluded), "304": filtered(api.Filtered), "off-sale": filtered(api.Blocked),
		first.Items[0].ID: filtered(api.Shown), "350": {Stage: api.StageRank, Reason: api.Outscored},
		second.Items[0].ID: {Stage: api.StagePage, Reason: api.Returned},
	})
	equal(t, "why_not of an item that no source has", c.normal(api.Request{User: "fan", WhyNot: []string{"200"}}).WhyNot["200"],
		api.Verdict{Stage: api.StageRecall, Reason: api.NotRecalled})

	var stages []api.Stage
	counts, dropped := map[api.Stage]int{}, 0
	for _, stage := range page.Explain.Stages {
		stages, counts[stage.Stage] = append(stages, stage.Stage), stage.Count
	}
	for _, n := range page.Explain.Dropped {
		dropped += n
	}
	equal(t, "stages", stages, []api.Stage{api.StageUser, api.StageRecall, api.StageFilter, api.StageRank, api.StageBlend, api.StagePage})
	equal(t, "recalled less dropped, and ranked", []int{counts[api.StageRecall] - dropped, counts[api.StageRank]}, []int{counts[api.StageFilter], counts[api.StageFilter]})
	equal(t, "returned", counts[api.StagePage], 5)
	for _, source := range page.Explain.Sources {
		equal(t, source.Source+": version", source.Version, page.Versions[source.Source])
	}
	for i, item := range page.Explain.Items {
		w := wares()[slices.IndexFunc(wares(), func(w ware) bool { return w.ID == item.ID })]
		if want := item.Recall + 2*item.Sources["vectors"] + *w.Rating/2 + 3; !near(item.Rank, want) || page.Items[i].Score != item.Rank {
			t.Errorf("%+v has the score %v, and the formula gives %v", item, page.Items[i].Score, want)
		}
	}

	open := s.serveReady(shopScenes + "explain: true")
	for _, token := range []string{"", "Bearer not-" + shopOperator} {
		c.header.Set("Authorization", token)
		open.header.Set("Authorization", token)
		for field, body := range map[string]string{"explain": `{"explain":true}`, "why_not": `{"why_not":["1"]}`} {
			contains(t, c.expect(http.StatusForbidden, http.MethodPost, api.Path, body), field+":")
			contains(t, open.expect(http.StatusOK, http.MethodPost, api.Path, body), `"`+field+`":{`)
		}
	}
}

func near(got, want float64) bool { return got-want < 1e-4 && want-got < 1e-4 }

func incompatibleSpaceIsSkipped(s *shop, _ *counter) {
	t := s.t
	c := s.serveReady(shopItems + "user: {features: migrants, tags: likes}\nscenes: {default: {recall: {tags: 10, vectors: 15, popular: 10}}}")
	page := c.askOn(api.Partial, api.Request{User: "fan", Count: 17})
	equal(t, "items", inOrder(page.ids()), inOrder(numbered(1, 17)))
	equal(t, "the version of the vectors", page.Versions["vectors"], "")
	contains(t, fmt.Sprint(page.Reasons), "vectors: ", "m1", "m2")

	c.force(api.Emergency)
	page = c.askOn(api.Emergency, api.Request{User: "fan"})
	equal(t, "items from the blender's memory", page.from(api.SourcePopular), inOrder(numbered(1, 20)))
}
