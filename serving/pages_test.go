package serving_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"feeder/internal/config"
	"feeder/internal/kind/rule"
	"feeder/serving"
	"feeder/serving/rpc"
)

func TestAnItemPinnedToALaterPageDoesNotEndTheFeed(t *testing.T) {
	t.Parallel()
	s := emptyShop(t, settings{"scenes": "{default: {recall: {popular: 3}}}"})
	s.stock(rule.Rule{Action: rule.Pin, Item: "2", Position: 5}).start(serving.All).awaitFallback()
	next := s.wantPage("normal 3 4 5 from popular").NextPage
	equal(t, "the next page", s.recommend(`{"user":7,"count":3,"page":"`+next+`"}`).String(), "normal 6 2 7 from popular")
}

func TestAShortPageTakesTheSurvivorsThatWereOverQuota(t *testing.T) {
	t.Parallel()
	s := emptyShop(t, settings{"user": "", "scenes": "{default: {recall: {popular: 200, classics: 5}}}"})
	s.publishItems("v1", 0, mostlyDrama)
	s.publishList("popular", 0, 1)
	s.publishList("classics", 110, 119)
	s.publishRules()
	s.start(serving.All).awaitFallback()
	// After such losses a source is asked for five times its quota, which is more than there are classics.
	for range 30 {
		s.recommend(`{"filters":{"rating":{"lt":0}}}`)
	}
	equal(t, "the page", s.recommend(`{"filters":{"rating":{"gte":0}}}`).String(), "normal 0 110 111 112 113 114 115 116 117 118 119 from popular")
}

func TestARequestStartsOverIfTheRankerFindsItsVersionRetired(t *testing.T) {
	t.Parallel()
	const scenes = "{default: {recall: popular, rank: {linear: {item.rating: 1}}}}"
	s := emptyShop(t, settings{"scenes": scenes}).stock()
	cfg, err := config.Load(s.path("feeder.yaml"))
	must(t, err)
	ranker, err := serving.New(t.Context(), cfg, serving.Ranker, t.Output())
	must(t, err)
	t.Cleanup(ranker.Close)
	held, retired := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(held) })
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == rpc.RankPath {
			hold()
			select {
			case <-retired:
			case <-t.Context().Done():
			}
		}
		ranker.ServeHTTP(w, r)
	}))
	t.Cleanup(peer.Close)
	s.configure(settings{"scenes": scenes, "peers": fmt.Sprintf("{ranker: %q}", peer.URL)})
	s.start(serving.Blender).awaitFallback()

	answer := make(chan page)
	go func() { answer <- s.wantPage("normal 119 118 117 from popular") }()
	<-held
	s.publishItems("v2", 0, mostlyDrama)
	s.publishItems("v3", 1000, mostlyDrama)
	_, items := s.target("items")
	must(t, items.Features.Retire(t.Context(), 0))
	close(retired)
	got := <-answer
	equal(t, "the version and its best score", fmt.Sprint(got.Versions["items"], " ", got.Items[0].Score), "v3 1119")
}
