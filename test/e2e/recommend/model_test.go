package recommend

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
	"feeder/test/e2e"
)

func treeFixture(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("../../../serving/trees/testdata", name))
	e2e.Must(t, err)
	return string(content)
}

func TestModelsReloadAndFollowTheFeatureVersion(t *testing.T) {
	const lightGBM, xgBoost, count = "lightgbm-4.7.0/regression.txt", "xgboost-3.2.0/regression.json", 12
	s := e2e.NewShop(t, "popular")
	s.Pipelines["movies"] = "kind: features, source: {file: movies.csv}, key: id, columns: {a: float, b: float, c: float, d: float}"
	s.Write("feeder.yaml", s.Config(""))

	// Item n has the nth row that the libraries predicted. A later edition has its last column twice.
	var rows []string
	e2e.Must(t, json.Unmarshal([]byte(treeFixture(t, "rows.json")), &rows))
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
		s.Write("movies.csv", strings.Join(table, "\n")+"\n")
		return s.Run("movies")
	}
	register := func(version, fixture, lastColumn string) {
		s.Write("models/"+version+"/model"+filepath.Ext(fixture), treeFixture(t, fixture))
		s.Write("models/"+version+"/features.json", `{"features":["item.a","item.b","item.c","item.`+lastColumn+`"]}`)
		s.Write("models/"+version+"/_SUCCESS", "")
	}
	s.Run("popular")
	first := publish(false)
	register("v1", lightGBM, "later")
	c := serveReady(s, fmt.Sprintf("item: {features: movies}\nscenes: {default: {recall: {popular: %d}, rank: {model: models}}}", count))

	request := api.Request{Count: count}
	scoresAs := func(page e2e.Served, version, fixture string) {
		t.Helper()
		e2e.Equal(t, "step, model and items", fmt.Sprint(page.Step, " ", page.Model, " ", len(page.Items)), fmt.Sprint("normal ", version, " ", count))
		dir, name := filepath.Split(fixture)
		want := gjson.Get(treeFixture(t, dir+"predictions.json"), gjson.Escape(name)+".want").Array()
		for i, item := range page.Items {
			if n := gjson.Parse(item.ID).Int(); !near(item.Score, want[n-1].Num) || i > 0 && item.Score > page.Items[i-1].Score {
				t.Fatalf("place %d of %v: the library predicts %v", i+1, page.Items, want[n-1])
			}
		}
	}
	awaitModel := func(version string) (page e2e.Served) {
		t.Helper()
		testwait.Until(t, version+" ranks", func() bool {
			page = c.Ask(request)
			return page.Model == version
		})
		return page
	}

	t.Log("the only model needs a column that is not published")
	page := c.AskOn(api.Unranked, request)
	e2e.Equal(t, "items", page.IDs(), e2e.Numbered(1, count))
	e2e.Contains(t, fmt.Sprint(page.Reasons), "item.later")

	t.Log("of three new versions, one is not ready and one is ahead of the features")
	s.Write("models/v11/model.txt", treeFixture(t, lightGBM))
	s.Write("models/v11/features.json", `{"features":["item.a","item.b","item.c","item.d"]}`)
	register("v10", xgBoost, "later")
	register("v9", lightGBM, "d")
	scoresAs(awaitModel("v9"), "v9", lightGBM)

	scoresAs(awaitVersions(c, request, publish(true)), "v10", xgBoost)
	s.On("movies").Do(0, "rollback")
	scoresAs(awaitVersions(c, request, first), "v9", lightGBM)

	s.Write("models/v11/_SUCCESS", "")
	scoresAs(awaitModel("v11"), "v11", lightGBM)
}
