package serving_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"feeder/internal/kind/rule"
	"feeder/internal/localstack/testwait"
	"feeder/serving"
	"feeder/serving/api"
)

// The shop's genres stand for authors here.
const byAuthor = "{features: items, author: genre}"

var blockAcme = rule.Rule{Action: rule.BlockAuthor, Author: "Acme"}

func authorOfItem2(author string) func(int) string {
	return func(item int) string {
		if item == 2 {
			return author
		}
		return "Other"
	}
}

// deadAddress is that of a server which has stopped.
func deadAddress() string {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	return server.Listener.Addr().String()
}

func (s *shop) awaitSavedRules() (saved []byte) {
	s.t.Helper()
	testwait.Until(s.t, "the rules are saved", func() bool {
		saved, _ = os.ReadFile(s.path("state/rules-editorial"))
		return saved != nil
	})
	return saved
}

func TestABlockHoldsForOneOfSeveralAuthorsInAText(t *testing.T) {
	t.Parallel()
	s := emptyShop(t, settings{"item": byAuthor}).stock(blockAcme)
	s.publishItems("v2", 0, func(item int) string { return "Third|" + authorOfItem2("Acme")(item) })
	s.start(serving.All).awaitFallback()
	for _, step := range api.Steps() {
		s.force(string(step))
		got := s.recommend(`{"count":3}`).String()
		page, _, _ := strings.Cut(got, " from")
		equal(t, "the page", page, string(step)+" 0 3 4")
	}
}

func TestAnAuthorColumnNamedDuringAnOutageAppliesToTheHeldLists(t *testing.T) {
	t.Parallel()
	s := emptyShop(t, nil).stock(blockAcme)
	s.publishItems("v2", 0, authorOfItem2("Acme"))
	s.start(serving.All).awaitFallback().awaitSavedRules()
	s.redis = deadAddress()
	s.reload(settings{"item": byAuthor, "step": "pumpkin"}).want(204, "")
	s.wantPage("pumpkin 0 3 4 from fallback:popular")
}

func TestTheFallbackFollowsAuthorsWhileTheIndexIsDown(t *testing.T) {
	t.Parallel()
	s := emptyShop(t, nil).stock(blockAcme)
	s.configure(settings{"item": "{features: items, author: genre, index: tags}", "step": "pumpkin"})
	text, err := os.ReadFile(s.path("feeder.yaml"))
	must(t, err)
	must(t, os.WriteFile(s.path("feeder.yaml"), []byte(strings.NewReplacer(
		"connections: {", `connections: {elasticsearch: "http://`+deadAddress()+`", `,
		"pipelines:\n", "pipelines:\n  tags: {kind: tags, key: id, tags: [genre], source: {file: a.csv}}\n",
	).Replace(string(text))), 0o600))
	s.start(serving.All).awaitFallback().wantPage("pumpkin 0 2 3 from fallback:popular")

	s.publishItems("v2", 0, authorOfItem2("Acme"))
	testwait.Until(t, "the item is left out", func() bool { return s.recommend(`{"count":3}`).String() == "pumpkin 0 3 4 from fallback:popular" })
}

func TestAReloadNeverGoesBackToOlderRules(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	must(t, os.Mkdir(s.path("stale"), 0o700))
	must(t, os.WriteFile(s.path("stale/rules-editorial"), s.awaitSavedRules(), 0o600))
	s.publishRules(rule.Rule{Action: rule.Block, Item: "2"})
	const blocked = "normal 3 4 5 from popular"
	testwait.Until(t, "the block applies", func() bool { return s.recommend(`{"user":7,"count":3}`).String() == blocked })

	s.redis = deadAddress()
	s.reload(settings{"state": s.path("stale")}).want(422, "serving.rules: ")
	s.wantPage(blocked)
}

func TestItemFeaturesThatHaveNoPipelineYetCountAsUnpublished(t *testing.T) {
	t.Parallel()
	missing := settings{"item": "{features: merchandise, author: maker}"}
	s := openShop(t, missing)
	got := s.wantPage("unranked 2 3 4 from popular")
	equal(t, "the reason", strings.Join(got.Reasons, "; "), "merchandise: the config has no such pipeline")

	s.publishRules(blockAcme)
	testwait.Until(t, "no item of an unknown author is shown", func() bool { return len(s.recommend(`{}`).Items) == 0 })
	s.reload(settings{"item": byAuthor}).want(204, "")
	s.wantPage("normal 2 3 4 from popular")
	s.reload(missing).want(422, "serving.item.features: ")
}
