package vectors

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/cli/demo/movielens"
	"feeder/internal/kind/vectors"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

type embedded struct {
	ID        string    `parquet:"id"`
	Embedding []float32 `parquet:"embedding,list"`
}

func dot(a, b []float32) (sum float32) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// nearestTen scans every film.
func nearestTen(films []embedded, query []float32) []string {
	type scored struct {
		id     string
		cosine float64
	}
	var best []scored
	for _, film := range films {
		s := scored{film.ID, float64(dot(query, film.Embedding)) / math.Sqrt(float64(dot(film.Embedding, film.Embedding)))}
		at, _ := slices.BinarySearchFunc(best, s, func(a, b scored) int { return cmp.Compare(b.cosine, a.cosine) })
		best = slices.Insert(best, at, s)
		best = best[:min(len(best), 10)]
	}
	var ids []string
	for _, s := range best {
		ids = append(ids, s.id)
	}
	return ids
}

func recallIn(t *testing.T, r receipt.Receipt) (recall float64) {
	t.Helper()
	at := slices.Index(r.Findings.Names(), "recall")
	if at < 0 {
		t.Fatalf("recall is not among the checks: %v", r.Findings.Names())
	}
	_, err := fmt.Sscanf(r.Findings[at].Found, "recall@10 %f", &recall)
	e2e.Must(t, err)
	return recall
}

func TestMovieLensEmbeddingsPublishWithHighRecall(t *testing.T) {
	const settings = "source: {file: films.parquet}\nkey: id\nvector: {column: embedding}\nvalidate: {min_recall: 95%}\n"
	data, err := movielens.Read(stacktest.Shared(t, "movielens"))
	e2e.Must(t, err)
	factorise := sync.OnceValue(data.Factorise)
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		v := e2e.NewVectorProject(t, edition, settings)
		byUser, byFilm := factorise().Users, factorise().Films
		var films []embedded
		for _, id := range slices.Sorted(maps.Keys(byFilm)) {
			films = append(films, embedded{id, byFilm[id]})
		}
		var table bytes.Buffer
		e2e.Must(t, parquet.Write(&table, films))
		v.Write("films.parquet", table.String())

		good := v.Do(0, "run")
		e2e.Equal(t, "counts", good.Counts, receipt.Counts{Read: 3587, Written: 3587})
		// The product's own figure is checked against one for the queries that serving makes.
		const queries = 30
		matched := 0
		for user := 1; user <= queries; user++ {
			query := byUser[fmt.Sprint(user)]
			exact := nearestTen(films, query)
			for _, id := range e2e.HitKeys(v.Search(vectors.Query{Vector: query, Limit: 10})) {
				if slices.Contains(exact, id) {
					matched++
				}
			}
		}
		reported, measured := recallIn(t, good), float64(matched)/(10*queries)
		t.Logf("recall@10: %.3f reported, %.3f for users' vectors", reported, measured)
		e2e.Equal(t, "both reach 0.95", min(reported, measured) >= 0.95, true)
		if edition != localstack.Milvus {
			return
		}

		v.Configure(settings + "index: {type: IVF_FLAT, nlist: 200, nprobe: 1}")
		held := v.Do(3, "run")
		e2e.Equal(t, "failed checks of an index that probes one cell in 200", held.Findings.Failed().Names(), []string{"recall"})
		e2e.Equal(t, "its recall is below 0.95", recallIn(t, held) < 0.95, true)
		e2e.Equal(t, "the live version", v.Search(vectors.Query{Vector: byUser["1"], Limit: 10}).Version.ID, good.Version)
	})
}
