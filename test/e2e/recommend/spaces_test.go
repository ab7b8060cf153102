package recommend

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/serving/api"
	"feeder/test/e2e"
)

// rankAlert returns the message of the pipeline's alert cannot_rank, or "".
func rankAlert(s *e2e.Shop, pipeline string) string {
	s.T.Helper()
	for _, alert := range s.On(pipeline).Status().Alerts {
		if alert.Name == alerting.Scene {
			return alert.Message
		}
	}
	return ""
}

func TestVectorsOfMixedSpacesDoNotRankAndRaiseAnAlert(t *testing.T) {
	const settings = `user: {features: users}
item: {features: movies}
scenes: {default: {recall: popular, rank: {linear: {"dot(user.embedding, item.embedding)": 1}}}}`
	s := e2e.NewShop(t, "popular")
	s.Pipelines["users"] = "kind: features, source: {file: users/dt=*}, key: id, vector: embedding"
	s.Pipelines["movies"] = "kind: features, source: {file: wares.jsonl}, key: id, select: [embedding], vector: {column: embedding, space: m1}"
	s.Write("feeder.yaml", s.Config("serving:\n  "+strings.ReplaceAll(settings, "\n", "\n  ")))
	const fan = "id,embedding\nfan,\"[1.0,0.0]\"\n"
	s.On("users").LandIn(1, "m1", fan)
	s.Run("popular", "movies")
	e2e.Contains(t, rankAlert(s, "users"), "users has no live version")
	matched := s.Run("users")
	s.Feeder(0, "status", "--check")

	ranker := s.ServeWith(settings, "--role", "ranker")
	shapes := []*e2e.Counter{serveReady(s, settings), serveReady(s, settings+fmt.Sprintf("\npeers: {ranker: %q}", ranker.URL), "--role", "blender")}
	request := api.Request{User: "fan", Count: 1}
	expect := func(versions map[string]string, step api.Step, first, reason string) {
		t.Helper()
		for _, c := range shapes {
			page := awaitVersions(c, request, versions)
			e2e.Equal(t, "the step and the items", fmt.Sprint(page.Step, page.IDs()), fmt.Sprint(step, []string{first}))
			e2e.Contains(t, fmt.Sprint(page.Reasons), reason)
		}
	}
	expect(matched, api.Normal, "9", "")

	const mismatch = "space m2 is not declared compatible with m1"
	s.On("users").LandIn(2, "m2", strings.Replace(fan, "1.0,0.0", "0.0,1.0", 1))
	expect(s.Run("users"), api.Unranked, "1", mismatch)
	e2e.Contains(t, s.Feeder(1, "status", "--check"), "users cannot_rank", "movies cannot_rank", "scene default cannot rank", mismatch)

	s.On("users").Do(0, "rollback")
	expect(matched, api.Normal, "9", "")
	e2e.Equal(t, "the alert after a rollback", rankAlert(s, "movies"), "")
}

func TestAHoldNamesTheReadersOfALostColumnAndItsApprovalRaisesAnAlert(t *testing.T) {
	s := e2e.NewShop(t, "popular")
	s.Pipelines["movies"] = "kind: features, source: {file: movies.csv}, key: id"
	// A worker and the commands have none of serving's secrets.
	s.Write("feeder.yaml", s.Config(`serving:
  token: ${FEEDER_TEST_UNSET}
  item: {features: movies, category: genre}
  scenes:
    home: {recall: popular, rank: {model: models}, diversity: {category: 2}}
    plain: {recall: popular, rank: {linear: {item.a: 1}}}
    far: {recall: popular, rank: {model: mounted-elsewhere}}
    remote: {recall: popular, rank: {http: "${FEEDER_TEST_UNSET}", features: [item.d]}}
`))
	s.Write("models/v1/model.txt", treeFixture(t, "lightgbm-4.7.0/regression.txt"))
	s.Write("models/v1/features.json", `{"features":["item.a","item.b","item.c","item.d"]}`)
	s.Write("models/v1/_SUCCESS", "")
	const rows = "\n1,1,2,3,4,noir\n2,5,6,7,8,war\n"
	s.Write("movies.csv", "id,a,b,c,d,genre"+rows)
	s.Run("popular", "movies")
	s.Feeder(0, "status", "--check")

	movies := s.On("movies")
	s.Write("movies.csv", "id,a,b,c,renamed,kind"+rows)
	readers := []string{"model v1 of scene home", "prediction server of scene remote", "diversity of scene home", "(not visible from this worker) of scene far"}
	e2e.Contains(t, s.Feeder(3, "run", "movies", "--dry-run"), readers...)
	held := movies.Do(3, "run")
	e2e.Equal(t, "the outcome", held.Outcome, receipt.Held)
	e2e.Contains(t, held.Findings.Failed().String(), readers...)
	e2e.Equal(t, "a scene that reads neither column is named", strings.Contains(held.Findings.Failed().String(), "plain"), false)
	e2e.Equal(t, "the alert during the hold", rankAlert(s, "movies"), "")

	movies.Do(0, "approve")
	alert := rankAlert(s, "movies")
	e2e.Contains(t, alert, `scene home cannot rank: its model v1 needs feature "item.d"`, "scene remote cannot rank")
	e2e.Equal(t, "the scenes in the alert", strings.Count(alert, "cannot rank"), 2)
	e2e.Equal(t, "the alert on another pipeline", rankAlert(s, "popular"), "")

	movies.Do(0, "rollback")
	e2e.Equal(t, "the alert after a rollback", rankAlert(s, "movies"), "")
	s.Write("models/v1/model.txt", "not a model")
	e2e.Contains(t, s.Feeder(1, "status", "--check"), "movies cannot_rank", "v1, cannot be read")
	e2e.Must(t, os.Remove(filepath.Join(s.Dir, "models/v1/_SUCCESS")))
	e2e.Contains(t, rankAlert(s, "movies"), "counts once it has the file _SUCCESS")
	e2e.Must(t, os.RemoveAll(filepath.Join(s.Dir, "models/v1")))
	e2e.Equal(t, "the alert for an empty mount point", rankAlert(s, "movies"), "")
}
