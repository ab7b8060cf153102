package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
)

func treeFixture(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("../serving/trees/testdata", name))
	must(t, err)
	return string(content)
}

func TestModelsReloadAndFollowTheFeatureVersion(t *testing.T) {
	const lightGBM, xgBoost, count = "lightgbm-4.7.0/regression.txt", "xgboost-3.2.0/regression.json", 12
	s := newShop(t, "popular")
	s.pipelines["movies"] = "kind: features, source: {file: movies.csv}, key: id, columns: {a: float, b: float, c: float, d: float}"
	s.write("feeder.yaml", s.config(""))

	// Item n has the nth row that the libraries predicted. A later edition has its last column twice.
	var rows []string
	must(t, json.Unmarshal([]byte(treeFixture(t, "rows.json")), &rows))
	publish := func(later bool) map[string]string {
		table := []string{"id,a,b,c,d"}
		if later {
			table[0] += ",later"
		}
		for i, row := range rows[:count] {
			cells := strings.Fields(row)
			if later {
				cells = append(cells, cells[3])
			}
			table = append(table, fmt.Sprintf("%d,%s", i+1, strings.ReplaceAll(strings.Join(cells, ","), "nan", "")))
		}
		s.write("movies.csv", strings.Join(table, "\n")+"\n")
		return s.run("movies")
	}
	register := func(version, fixture, lastColumn string) {
		s.write("models/"+version+"/model"+filepath.Ext(fixture), treeFixture(t, fixture))
		s.write("models/"+version+"/features.json", `{"features":["item.a","item.b","item.c","item.`+lastColumn+`"]}`)
		s.write("models/"+version+"/_SUCCESS", "")
	}
	s.run("popular")
	first := publish(false)
	register("v1", lightGBM, "later")
	c := s.serveReady(fmt.Sprintf("item: {features: movies}\nscenes: {default: {recall: {popular: %d}, rank: {model: models}}}", count))

	request := api.Request{Count: count}
	scoresAs := func(page served, version, fixture string) {
		t.Helper()
		equal(t, "step, model and items", fmt.Sprint(page.Step, " ", page.Model, " ", len(page.Items)), fmt.Sprint("normal ", version, " ", count))
		dir, name := filepath.Split(fixture)
		want := gjson.Get(treeFixture(t, dir+"predictions.json"), gjson.Escape(name)+".want").Array()
		for i, item := range page.Items {
			if n := gjson.Parse(item.ID).Int(); !near(item.Score, want[n-1].Num) || i > 0 && item.Score > page.Items[i-1].Score {
				t.Fatalf("place %d of %v: the library predicts %v", i+1, page.Items, want[n-1])
			}
		}
	}
	awaitModel := func(version string) (page served) {
		t.Helper()
		testwait.Until(t, version+" ranks", func() bool {
			page = c.ask(request)
			return page.Model == version
		})
		return page
	}

	t.Log("the only model needs a column that is not published")
	page := c.askOn(api.Unranked, request)
	equal(t, "items", page.ids(), numbered(1, count))
	contains(t, fmt.Sprint(page.Reasons), "item.later")

	t.Log("of three new versions, one is not ready and one is ahead of the features")
	s.write("models/v11/model.txt", treeFixture(t, lightGBM))
	s.write("models/v11/features.json", `{"features":["item.a","item.b","item.c","item.d"]}`)
	register("v10", xgBoost, "later")
	register("v9", lightGBM, "d")
	scoresAs(awaitModel("v9"), "v9", lightGBM)

	scoresAs(c.awaitVersions(request, publish(true)), "v10", xgBoost)
	s.on("movies").do(0, "rollback")
	scoresAs(c.awaitVersions(request, first), "v9", lightGBM)

	s.write("models/v11/_SUCCESS", "")
	scoresAs(awaitModel("v11"), "v11", lightGBM)
}
