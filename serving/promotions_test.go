package serving_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"feeder/internal/kind/rule"
	"feeder/internal/localstack/testwait"
	"feeder/serving"
	"feeder/serving/api"
)

func TestARecommendationPaysOnlyForTheRulesThatTouchIt(t *testing.T) {
	rules := []rule.Rule{
		{Action: rule.Boost, Item: "9", Boost: 0.5}, {Action: rule.Boost, Item: "9", Boost: 0.5},
		{Action: rule.Insert, Item: "50", Position: 2},
		// These two are kept off the first page.
		{Action: rule.Insert, Item: "2", Position: 6}, {Action: rule.Pin, Item: "3", Position: 5},
	}
	for i := range 1000 {
		item := fmt.Sprint("x", i)
		rules = append(rules,
			rule.Rule{Action: rule.Boost, Item: item, Boost: 1.5},
			rule.Rule{Action: rule.Insert, Item: item, Position: 400},
			rule.Rule{Action: rule.Pin, Item: item, Position: 500})
	}
	s := emptyShop(t, nil).stock(rules...).start(serving.All).awaitFallback()
	first := s.recommend(`{"user":7,"count":3}`)
	second := s.recommend(fmt.Sprintf(`{"user":7,"count":3,"page":%q}`, first.NextPage))
	var ids []string
	for _, item := range append(first.Items, second.Items...) {
		ids = append(ids, item.ID)
	}
	equal(t, "two pages", strings.Join(ids, " "), "9 50 4 5 3 2")

	const requests = 50
	bytes := allocated(func() {
		for range requests {
			w := httptest.NewRecorder()
			s.server.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, api.Path, strings.NewReader(`{}`)))
			equal(t, "the status", w.Code, http.StatusOK)
		}
	})
	if bytes/requests > 1<<20 {
		t.Errorf("a request allocates %d kB", bytes/requests/1000)
	}
}

func TestAnAnswerPastItsDeadlineIsNotNormal(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	// Once the caches have everything, no stage fails for lack of time.
	testwait.Until(t, "only the deadline is blamed", func() bool {
		s.wantPage("normal 2 3 4 from popular")
		got := s.call("POST /v1/recommend", `{"user":7,"count":3}`, api.TimeoutHeader, "1ns").want(http.StatusOK, "").body
		if strings.Contains(got, `"step":"normal"`) {
			t.Fatal(got)
		}
		return strings.Contains(got, "the answer took longer than its deadline")
	})
}
