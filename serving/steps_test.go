package serving_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/serving"
	"feeder/serving/api"
	"feeder/serving/fallback"
)

func TestEveryStepCanBeForcedAndKeepsTheBlock(t *testing.T) {
	t.Parallel()
	s := openShop(t, settings{"scenes": "{default: {recall: popular, rank: {linear: {item.rating: 1}}}}"})
	want := map[api.Step]string{
		api.Normal: "119 118 117 from popular", api.Light: "50 49 48 from popular", api.Partial: "119 118 117 from popular",
		api.Emergency: "119 118 117 from fallback:popular", api.Unranked: "2 3 4 from popular", api.Pumpkin: "0 2 3 from fallback:popular",
	}
	for _, step := range append(api.Steps()[1:], api.Normal) {
		s.force(string(step))
		equal(t, "the step read back", s.as(adminToken).call("GET /v1/admin/step", "").body, fmt.Sprintf("{\"step\":%q}\n", step))
		got := s.wantPage(string(step) + " " + want[step])
		equal(t, string(step)+" blames an operator", strings.Contains(fmt.Sprint(got.Reasons), "operator"), step != api.Normal)
		all := s.recommend(`{"count":500}`)
		equal(t, string(step)+": all items but the blocked one", len(all.Items), itemCount-1)
		equal(t, string(step)+" shows the blocked item", strings.Contains(all.String(), " 1 "), false)
	}
}

func TestTheConfigForcesAStepFromTheStart(t *testing.T) {
	t.Parallel()
	s := openShop(t, settings{"step": "pumpkin"})
	s.wantPage("pumpkin 0 2 3 from fallback:popular")
	s.force("normal")
	s.wantPage("normal 2 3 4 from popular")
}

func TestAProcessIsNotReadyUntilItHasHadTheRules(t *testing.T) {
	t.Parallel()
	s := emptyShop(t, settings{"step": "pumpkin", "pumpkin": "{fixed: [1, 2]}"}).start(serving.All)
	s.call("GET /healthz", "").want(200, "")
	s.call("GET /readyz", "").want(503, "editorial: ")
	s.call("POST /v1/recommend", `{}`).want(503, "editorial: ")
	s.publishRules()
	testwait.Until(t, "it is ready", func() bool { return s.call("GET /readyz", "").status == http.StatusOK })
	s.wantPage("pumpkin 2 from fallback:fixed")
}

func TestShutdownAnswersTheRequestInHandAndEndsLongPolls(t *testing.T) {
	t.Parallel()
	model := newPredictor(t)
	s := openShop(t, settings{"scenes": fmt.Sprintf("{default: {recall: popular, rank: {http: %q}}}", model.url)})
	current := s.call("GET "+fallback.RulesPath, "").header.Get("ETag")
	answered := model.hold(t, func() { s.wantPage("normal 119 118 117 from popular") })
	s.stop()
	<-s.closed

	ctx, cancel := context.WithTimeout(t.Context(), fallback.MaxWait/2)
	defer cancel()
	poll, polled := httptest.NewRequestWithContext(ctx, http.MethodGet, fallback.RulesPath+"?wait=20s", nil), httptest.NewRecorder()
	poll.Header.Set("If-None-Match", current)
	s.server.ServeHTTP(polled, poll)
	if polled.Code != http.StatusNotModified || ctx.Err() != nil {
		t.Errorf("the long poll got %d, and its caller %v", polled.Code, ctx.Err())
	}

	model.release()
	must(t, s.served())
	// As the command does, so that a request which Serve had left behind would fail.
	s.server.Close()
	answered()
}
