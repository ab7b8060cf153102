package serving_test

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/kind/features"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
	"feeder/serving"
	"feeder/serving/feast"
)

// publishClicks sums clicks, whose baseline is null for key 8. An event makes that of the given key overflow.
func (s *shop) publishClicks(name, key string) {
	s.t.Helper()
	p, target := s.target(name)
	ctx, f, now := s.t.Context(), storetest.Fixture{Store: target.Features, T: s.t}, time.Now()
	v := f.Candidate("sums", 2)
	v.Key, v.Schema = p.Key, record.Schema{{Name: "clicks", Type: record.Int64}}
	v.Realtime = &catalog.Boundary{Served: spec.Served{Sum: []string{"clicks"}, Bucket: time.Hour}, Cut: now.Truncate(time.Hour)}
	f.Must(f.BeginBatchUpdate(ctx, v))
	f.Must(f.Write(v.ID, record.Row{Key: key, Values: []record.Value{record.IntValue(math.MaxInt64)}}, record.Row{Key: "8", Position: 1, Values: []record.Value{{}}}))
	f.Must(f.Seal(ctx, v.ID))
	f.Must(f.Record(ctx, v.ID, v.Turn, catalog.Review{Covers: v.Realtime.Cut, Keys: 2}))
	f.Must(f.CommitBatchUpdate(ctx, catalog.Commit{Version: v.ID, Turn: v.Turn}))
	f.Must(f.Settle(ctx, v.ID, 1))
	click := []features.Cell{{Column: "clicks", Value: record.IntValue(1)}}
	_, err := f.RealtimeUpdate(ctx, []features.Event{{Key: key, ID: "a", Time: now, Arrival: now, Bucket: catalog.BucketOf(now, now, time.Hour), Sums: click}})
	f.Must(err)
}

func TestARefusedSumNeverPassesForANull(t *testing.T) {
	t.Parallel()
	s := emptyShop(t, settings{
		"user": "{features: users}", "item": "{features: items}",
		"scenes": "{default: {recall: popular}, ranked: {recall: popular, rank: {linear: {item.clicks: 1, user.clicks: 1}}}}",
	})
	s.publishClicks("users", "7")
	s.publishClicks("items", "9")
	s.publishList("popular", 8, 9)
	s.publishRules()
	s.start(serving.All).awaitFallback()

	reply := s.call("POST "+feast.Path, `{"features":["users:clicks"],"entities":{"user_id":[7,8]}}`).want(http.StatusOK, "")
	equal(t, "Feast's statuses", gjson.Get(reply.body, "results.1.statuses").Raw, `["INVALID","NULL_VALUE"]`)

	const refused = `partial [%s: a sum in column "clicks" is too large for its type, and was taken for null]`
	for request, want := range map[string]string{
		`{"user":7,"count":1}`:                                "normal []",
		`{"user":8,"count":1,"scene":"ranked","exclude":[9]}`: "normal []",
		`{"user":7,"count":1,"scene":"ranked","exclude":[9]}`: fmt.Sprintf(refused, "users"),
		`{"user":8,"count":1,"scene":"ranked"}`:               fmt.Sprintf(refused, "items"),
		`{"user":8,"count":1,"filters":{"clicks":{"gt":0}}}`:  fmt.Sprintf(refused, "items"),
	} {
		got := s.recommend(request)
		equal(t, request, fmt.Sprint(got.Step, " ", got.Reasons), want)
	}
}
