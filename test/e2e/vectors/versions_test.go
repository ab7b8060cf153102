package vectors

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"feeder/internal/kind/vectors"
	"feeder/internal/localstack"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

func TestSearchesNeverFailOrComeBackPartialThroughSwitches(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const n = 200
		v := e2e.NewVectorProject(t, edition, e2e.EmbeddingsFile+e2e.KeepLittle)
		v.Worker()
		first := v.Publish(e2e.Embeddings(n, 0))
		w := watch(v)
		defer w.Stop()
		w.Sees(first.Version, 0)
		second := v.Publish(e2e.Embeddings(n, 1))
		w.Sees(second.Version, 1)
		third := v.Publish(e2e.Embeddings(n, 2))
		w.Sees(third.Version, 2)
		v.Answers(third.Version, 2)
		keeps(v, second, third)

		e2e.Equal(t, "outcome", v.Do(0, "rollback").Outcome, receipt.RolledBack)
		w.Sees(second.Version, 1)
		v.Answers(second.Version, 1)

		// The last id leaves the source.
		v.Write("users.csv", e2e.Embeddings(n-1, 3))
		held := v.Do(3, "run")
		e2e.Contains(t, held.Error, "rollback: expected an approval")
		v.Answers(second.Version, 1)
		e2e.Equal(t, "the last id is found", v.Get(fmt.Sprint(n)).Found, true)
		v.Do(0, "approve")
		w.Sees(held.Version, 3)
		v.Answers(held.Version, 3)
		e2e.Equal(t, "the last id is found once it has left", v.Get(fmt.Sprint(n)).Found, false)
		keeps(v, second, held)
		e2e.Equal(t, "alerts", v.Alerts(), "")
	})
}

func TestEmptyOrShrunkenInputDoesNotReplaceAGoodIndex(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		v := e2e.NewVectorProject(t, edition, e2e.EmbeddingsFile)
		v.Worker()
		first := v.Publish(e2e.Embeddings(1000, 0))
		v.Write("users.csv", e2e.Embeddings(0, 0))
		e2e.Contains(t, v.Do(3, "run").Error, "1,000 rows live, 0 now")
		e2e.Equal(t, "outcome", v.Do(0, "reject").Outcome, receipt.Rejected)
		keeps(v, first)

		v.Write("users.csv", e2e.Embeddings(300, 1))
		e2e.Contains(t, v.Do(3, "run", "--dry-run").Error, "1,000 rows live, 300 now")
		keeps(v, first)
		held := v.Do(3, "run")
		e2e.Contains(t, held.Error, "1,000 rows live, 300 now")
		e2e.Equal(t, "alerts", v.Alerts(), "held")
		v.Answers(first.Version, 0)
		v.Do(0, "approve", held.Version)
		v.Answers(held.Version, 1)
	})
}

func TestOldCollectionsStayForTheirRetentionAndNoLonger(t *testing.T) {
	v := e2e.NewVectorProject(t, localstack.Milvus, e2e.EmbeddingsFile+"keep: {versions: 1}")
	var runs []receipt.Receipt
	for edition := range 3 {
		runs = append(runs, v.Publish(e2e.Embeddings(30, edition)))
	}
	keeps(v, runs...)

	v.Configure(e2e.EmbeddingsFile + e2e.KeepLittle)
	v.Worker()
	e2e.Equal(t, "outcome", v.Do(0, "run").Outcome, receipt.Unchanged)
	keeps(v, runs[1:]...)
	keys := len(v.Keys(""))
	for edition := 3; edition <= 12; edition++ {
		runs = append(runs, v.Publish(e2e.Embeddings(30, edition)))
	}
	keeps(v, runs[11:]...)
	e2e.Equal(t, "keys after ten more publishes", len(v.Keys("")), keys)
	_, err := v.Store.Emergency(t.Context(), runs[10].Version)
	e2e.Equal(t, "the sample of a dropped version", fmt.Sprint(err), dataset.ErrVersionGone.Error())
}

func TestUnloadedLiveCollectionIsLoadedAgain(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		v := e2e.NewVectorProject(t, edition, e2e.EmbeddingsFile)
		live := v.Publish(e2e.Embeddings(30, 0))
		for name, use := range map[string]func(){
			"run":    func() { e2e.Equal(t, "outcome", v.Do(0, "run").Outcome, receipt.Unchanged) },
			"get":    func() { e2e.Equal(t, "found", v.Get("1").Found, true) },
			"status": func() { e2e.Equal(t, "alerts", v.Alerts(), "") },
			"search": func() { v.Reads(live.Version, 0) },
		} {
			t.Log("releasing it before a", name)
			v.Outsider.Release(collection(v, live))
			use()
			v.AliasAnswers(0)
		}
	})
}

func TestVectorsAreReconciledAndALostCollectionRebuilt(t *testing.T) {
	v := e2e.NewVectorProject(t, localstack.Milvus, e2e.EmbeddingsFile)
	v.Configure(e2e.EmbeddingsFile + "confirm: {url: '" + v.Serve() + "'}")
	v.Worker()
	first := v.Publish(e2e.Embeddings(30, 0) + "gone,\"[0,1,0,0,0,0,0,0]\"\nmoved,\"[0,0,1,0,0,0,0,0]\"\n")
	v.Compared(receipt.Matches, receipt.Differences{})
	v.Write("users.csv", e2e.Embeddings(30, 0)+"new,\"[0,1,0,0,0,0,0,0]\"\nmoved,\"[0,0,2,0,0,0,0,0.1]\"\n")
	differences := receipt.Differences{Missing: 1, Stale: 1, Extra: 1}
	v.Compared(receipt.Differs, differences)
	v.Answers(first.Version, 0)
	repaired := v.Compared(receipt.Repaired, differences, "--repair")
	e2e.Equal(t, "the moved vector", string(v.Get("moved").Value), `{"embedding":[0,0,2,0,0,0,0,0.1]}`)
	v.Compared(receipt.Matches, receipt.Differences{})

	v.Outsider.Drop(collection(v, repaired))
	e2e.Equal(t, "alerts", v.Alerts(), "damaged")
	rebuilt := v.Do(0, "run")
	e2e.Equal(t, "outcome", rebuilt.Outcome, receipt.Published)
	v.Answers(rebuilt.Version, 0)
	e2e.Equal(t, "alerts", v.Alerts(), "")
}

func TestEmergencySampleNeedsNoMilvus(t *testing.T) {
	const n = 30
	v := e2e.NewVectorProject(t, localstack.Milvus, e2e.EmbeddingsFile+"emergency: {size: 3, priority: plays}")
	x := v.ThroughMilvusProxy()
	var text strings.Builder
	text.WriteString("id,plays,embedding\n")
	for id := 1; id <= n; id++ {
		fmt.Fprintf(&text, "%d,%d,%q\n", id, id*7%n, e2e.Spelt(e2e.Embedding(id, n, 0)))
	}
	published := v.Publish(text.String())

	x.Inject(func(string, func() error) error { return e2e.ErrOutage })
	opened, target := v.Open()
	store, err := opened.Vectors(t.Context(), target)
	e2e.Must(t, err)
	live, err := store.Live(t.Context())
	e2e.Must(t, err)
	e2e.Equal(t, "the live version", live.ID, published.Version)
	sample, err := store.Emergency(t.Context(), live.ID)
	e2e.Must(t, err)
	e2e.Equal(t, "the sample", sample, vectors.Sample{
		Keys:    []string{"17", "4", "21"},
		Vectors: [][]float32{e2e.Embedding(17, n, 0), e2e.Embedding(4, n, 0), e2e.Embedding(21, n, 0)},
	})
}

func TestDriftOfTheNormsOrAnotherDimensionIsHeld(t *testing.T) {
	const n = 200
	v := e2e.NewVectorProject(t, localstack.Milvus, e2e.EmbeddingsFile+"validate: {norm_drift: 0.2}")
	v.Worker()
	v.Publish(e2e.Embeddings(n, 0))
	live := v.Publish(e2e.Embeddings(n, 1))
	e2e.Contains(t, strings.Join(live.Findings.Names(), " "), "stored", "read_back", "recall", "norm_drift", "dimension", "space")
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
			fmt.Fprintf(&text, "%d,%q\n", id, e2e.Spelt(change(e2e.Embedding(id, n, 2))))
		}
		v.Write("users.csv", text.String())
		e2e.Equal(t, "failed checks", v.Do(3, "run").Findings.Failed().Names(), []string{check})
		v.Answers(live.Version, 1)
	}
}
