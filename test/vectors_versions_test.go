package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"feeder/internal/kind/vectors"
	"feeder/internal/localstack"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
)

func TestSearchesNeverFailOrComeBackPartialThroughSwitches(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const n = 200
		v := newVectorProject(t, edition, embeddingsFile+keepLittle)
		v.worker()
		first := v.publish(embeddings(n, 0))
		w := v.watch()
		defer w.stop()
		w.sees(first.Version, 0)
		second := v.publish(embeddings(n, 1))
		w.sees(second.Version, 1)
		third := v.publish(embeddings(n, 2))
		w.sees(third.Version, 2)
		v.answers(third.Version, 2)
		v.keeps(second, third)

		equal(t, "outcome", v.do(0, "rollback").Outcome, receipt.RolledBack)
		w.sees(second.Version, 1)
		v.answers(second.Version, 1)

		// The last id leaves the source.
		v.write("users.csv", embeddings(n-1, 3))
		held := v.do(3, "run")
		contains(t, held.Error, "rollback: expected an approval")
		v.answers(second.Version, 1)
		equal(t, "the last id is found", v.get(fmt.Sprint(n)).Found, true)
		v.do(0, "approve")
		w.sees(held.Version, 3)
		v.answers(held.Version, 3)
		equal(t, "the last id is found once it has left", v.get(fmt.Sprint(n)).Found, false)
		v.keeps(second, held)
		equal(t, "alerts", v.alerts(), "")
	})
}

func TestEmptyOrShrunkenInputDoesNotReplaceAGoodIndex(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		v := newVectorProject(t, edition, embeddingsFile)
		v.worker()
		first := v.publish(embeddings(1000, 0))
		v.write("users.csv", embeddings(0, 0))
		contains(t, v.do(3, "run").Error, "1,000 rows live, 0 now")
		equal(t, "outcome", v.do(0, "reject").Outcome, receipt.Rejected)
		v.keeps(first)

		v.write("users.csv", embeddings(300, 1))
		contains(t, v.do(3, "run", "--dry-run").Error, "1,000 rows live, 300 now")
		v.keeps(first)
		held := v.do(3, "run")
		contains(t, held.Error, "1,000 rows live, 300 now")
		equal(t, "alerts", v.alerts(), "held")
		v.answers(first.Version, 0)
		v.do(0, "approve", held.Version)
		v.answers(held.Version, 1)
	})
}

func TestOldCollectionsStayForTheirRetentionAndNoLonger(t *testing.T) {
	v := newVectorProject(t, localstack.Milvus, embeddingsFile+"keep: {versions: 1}")
	var runs []receipt.Receipt
	for edition := range 3 {
		runs = append(runs, v.publish(embeddings(30, edition)))
	}
	v.keeps(runs...)

	v.configure(embeddingsFile + keepLittle)
	v.worker()
	equal(t, "outcome", v.do(0, "run").Outcome, receipt.Unchanged)
	v.keeps(runs[1:]...)
	keys := len(v.keys(""))
	for edition := 3; edition <= 12; edition++ {
		runs = append(runs, v.publish(embeddings(30, edition)))
	}
	v.keeps(runs[11:]...)
	equal(t, "keys after ten more publishes", len(v.keys("")), keys)
	_, err := v.store.Emergency(t.Context(), runs[10].Version)
	equal(t, "the sample of a dropped version", fmt.Sprint(err), dataset.ErrVersionGone.Error())
}

func TestUnloadedLiveCollectionIsLoadedAgain(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		v := newVectorProject(t, edition, embeddingsFile)
		live := v.publish(embeddings(30, 0))
		for name, use := range map[string]func(){
			"run":    func() { equal(t, "outcome", v.do(0, "run").Outcome, receipt.Unchanged) },
			"get":    func() { equal(t, "found", v.get("1").Found, true) },
			"status": func() { equal(t, "alerts", v.alerts(), "") },
			"search": func() { v.reads(live.Version, 0) },
		} {
			t.Log("releasing it before a", name)
			v.outsider.Release(v.collection(live))
			use()
			v.aliasAnswers(0)
		}
	})
}

func TestVectorsAreReconciledAndALostCollectionRebuilt(t *testing.T) {
	v := newVectorProject(t, localstack.Milvus, embeddingsFile)
	v.configure(embeddingsFile + "confirm: {url: '" + v.serve() + "'}")
	v.worker()
	first := v.publish(embeddings(30, 0) + "gone,\"[0,1,0,0,0,0,0,0]\"\nmoved,\"[0,0,1,0,0,0,0,0]\"\n")
	v.compared(receipt.Matches, receipt.Differences{})
	v.write("users.csv", embeddings(30, 0)+"new,\"[0,1,0,0,0,0,0,0]\"\nmoved,\"[0,0,2,0,0,0,0,0.1]\"\n")
	differences := receipt.Differences{Missing: 1, Stale: 1, Extra: 1}
	v.compared(receipt.Differs, differences)
	v.answers(first.Version, 0)
	repaired := v.compared(receipt.Repaired, differences, "--repair")
	equal(t, "the moved vector", string(v.get("moved").Value), `{"embedding":[0,0,2,0,0,0,0,0.1]}`)
	v.compared(receipt.Matches, receipt.Differences{})

	v.outsider.Drop(v.collection(repaired))
	equal(t, "alerts", v.alerts(), "damaged")
	rebuilt := v.do(0, "run")
	equal(t, "outcome", rebuilt.Outcome, receipt.Published)
	v.answers(rebuilt.Version, 0)
	equal(t, "alerts", v.alerts(), "")
}

func TestEmergencySampleNeedsNoMilvus(t *testing.T) {
	const n = 30
	v := newVectorProject(t, localstack.Milvus, embeddingsFile+"emergency: {size: 3, priority: plays}")
	x := v.throughMilvusProxy()
	var text strings.Builder
	text.WriteString("id,plays,embedding\n")
	for id := 1; id <= n; id++ {
		fmt.Fprintf(&text, "%d,%d,%q\n", id, id*7%n, spelt(embedding(id, n, 0)))
	}
	published := v.publish(text.String())

	x.Inject(func(string, func() error) error { return errOutage })
	opened, target := v.open()
	store, err := opened.Vectors(t.Context(), target)
	must(t, err)
	live, err := store.Live(t.Context())
	must(t, err)
	equal(t, "the live version", live.ID, published.Version)
	sample, err := store.Emergency(t.Context(), live.ID)
	must(t, err)
	equal(t, "the sample", sample, vectors.Sample{
		Keys:    []string{"17", "4", "21"},
		Vectors: [][]float32{embedding(17, n, 0), embedding(4, n, 0), embedding(21, n, 0)},
	})
}

func TestDriftOfTheNormsOrAnotherDimensionIsHeld(t *testing.T) {
	const n = 200
	v := newVectorProject(t, localstack.Milvus, embeddingsFile+"validate: {norm_drift: 0.2}")
	v.worker()
	v.publish(embeddings(n, 0))
	live := v.publish(embeddings(n, 1))
	contains(t, strings.Join(live.Findings.Names(), " "), "stored", "read_back", "recall", "norm_drift", "dimension", "space")
	for check, change := range map[string]func([]float32) []float32{
		"dimension": func(vector []float32) []float32 { return slices.Concat(vector, []float32{0}) },
		"norm_drift": func(vector []float32) []float32 {
			for i := range vector {
				vector[i] *= 8
			}
			return vector
		},
	} {
		var text strings.Builder
		text.WriteString("id,embedding\n")
		for id := 1; id <= n; id++ {
			fmt.Fprintf(&text, "%d,%q\n", id, spelt(change(embedding(id, n, 2))))
		}
		v.write("users.csv", text.String())
		equal(t, "failed checks", v.do(3, "run").Findings.Failed().Names(), []string{check})
		v.answers(live.Version, 1)
	}
}
