package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/serving/api"
)

// rankAlert returns the message of the pipeline's alert cannot_rank, or "".
func (s *shop) rankAlert(pipeline string) string {
	s.t.Helper()
	for _, alert := range s.on(pipeline).status().Alerts {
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
	s := newShop(t, "popular")
	s.pipelines["users"] = "kind: features, source: {file: users/dt=*}, key: id, vector: embedding"
	s.pipelines["movies"] = "kind: features, source: {file: wares.jsonl}, key: id, select: [embedding], vector: {column: embedding, space: m1}"
	s.write("feeder.yaml", s.config("serving:\n  "+strings.ReplaceAll(settings, "\n", "\n  ")))
	const fan = "id,embedding\nfan,\"[1.0,0.0]\"\n"
	s.on("users").landIn(1, "m1", fan)
	s.run("popular", "movies")
	contains(t, s.rankAlert("users"), "users has no live version")
	matched := s.run("users")
	s.feeder(0, "status", "--check")

	ranker := s.serveWith(settings, "--role", "ranker")
	shapes := []*counter{s.serveReady(settings), s.serveReady(settings+fmt.Sprintf("\npeers: {ranker: %q}", ranker.url), "--role", "blender")}
	request := api.Request{User: "fan", Count: 1}
	expect := func(versions map[string]string, step api.Step, first, reason string) {
		t.Helper()
		for _, c := range shapes {
			page := c.awaitVersions(request, versions)
			equal(t, "the step and the items", fmt.Sprint(page.Step, page.ids()), fmt.Sprint(step, []string{first}))
			contains(t, fmt.Sprint(page.Reasons), reason)
		}
	}
	expect(matched, api.Normal, "9", "")

	const mismatch = "space m2 is not declared compatible with m1"
	s.on("users").landIn(2, "m2", strings.Replace(fan, "1.0,0.0", "0.0,1.0", 1))
	expect(s.run("users"), api.Unranked, "1", mismatch)
	contains(t, s.feeder(1, "status", "--check"), "users cannot_rank", "movies cannot_rank", "scene default cannot rank", mismatch)

	s.on("users").do(0, "rollback")
	expect(matched, api.Normal, "9", "")
	equal(t, "the alert after a rollback", s.rankAlert("movies"), "")
}

func TestAHoldNamesTheReadersOfALostColumnAndItsApprovalRaisesAnAlert(t *testing.T) {
	s := newShop(t, "popular")
	s.pipelines["movies"] = "kind: features, source: {file: movies.csv}, key: id"
	// A worker and the commands have none of serving's secrets.
	s.write("feeder.yaml", s.config(`serving:
  token: ${FEEDER_TEST_UNSET}
  item: {features: movies, category: genre}
  scenes:
    home: {recall: popular, rank: {model: models}, diversity: {category: 2}}
    plain: {recall: popular, rank: {linear: {item.a: 1}}}
    far: {recall: popular, rank: {model: mounted-elsewhere}}
    remote: {recall: popular, rank: {http: "${FEEDER_TEST_UNSET}", features: [item.d]}}
`))
	s.write("models/v1/model.txt", treeFixture(t, "lightgbm-4.7.0/regression.txt"))
	s.write("models/v1/features.json", `{"features":["item.a","item.b","item.c","item.d"]}`)
	s.write("models/v1/_SUCCESS", "")
	const rows = "\n1,1,2,3,4,noir\n2,5,6,7,8,war\n"
	s.write("movies.csv", "id,a,b,c,d,genre"+rows)
	s.run("popular", "movies")
	s.feeder(0, "status", "--check")

	movies := s.on("movies")
	s.write("movies.csv", "id,a,b,c,renamed,kind"+rows)
	readers := []string{"model v1 of scene home", "prediction server of scene remote", "diversity of scene home", "(not visible from this worker) of scene far"}
	contains(t, s.feeder(3, "run", "movies", "--dry-run"), readers...)
	held := movies.do(3, "run")
	equal(t, "the outcome", held.Outcome, receipt.Held)
	contains(t, held.Findings.Failed().String(), readers...)
	equal(t, "a scene that reads neither column is named", strings.Contains(held.Findings.Failed().String(), "plain"), false)
	equal(t, "the alert during the hold", s.rankAlert("movies"), "")

	movies.do(0, "approve")
	alert := s.rankAlert("movies")
	contains(t, alert, `scene home cannot rank: its model v1 needs feature "item.d"`, "scene remote cannot rank")
	equal(t, "the scenes in the alert", strings.Count(alert, "cannot rank"), 2)
	equal(t, "the alert on another pipeline", s.rankAlert("popular"), "")

	movies.do(0, "rollback")
	equal(t, "the alert after a rollback", s.rankAlert("movies"), "")
	s.write("models/v1/model.txt", "not a model")
	contains(t, s.feeder(1, "status", "--check"), "movies cannot_rank", "v1, cannot be read")
	must(t, os.Remove(filepath.Join(s.dir, "models/v1/_SUCCESS")))
	contains(t, s.rankAlert("movies"), "counts once it has the file _SUCCESS")
	must(t, os.RemoveAll(filepath.Join(s.dir, "models/v1")))
	equal(t, "the alert for an empty mount point", s.rankAlert("movies"), "")
}
