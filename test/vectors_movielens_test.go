package test

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/receipt"
	"feeder/internal/stack"
	"feeder/internal/stack/stacktest"
	"feeder/internal/vectors"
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

// factorise fits a vector to each user and film by stochastic gradient descent on the centred ratings.
func factorise(t *testing.T) (byUser, byFilm map[string][]float32) {
	t.Helper()
	const factors, epochs, rate, decay, mean = 16, 12, 0.02, 0.05, 3.5
	text, err := os.ReadFile(filepath.Join(stacktest.Shared(t, "movielens"), "ratings.csv"))
	must(t, err)
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	must(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	vectorOf := func(known map[string][]float32, id string) []float32 {
		for len(known[id]) < factors {
			known[id] = append(known[id], float32(random.NormFloat64()/10))
		}
		return known[id]
	}
	type rating struct {
		user, film []float32
		stars      float32
	}
	var ratings []rating
	byUser, byFilm = map[string][]float32{}, map[string][]float32{}
	for _, row := range rows[1:] {
		stars, err := strconv.ParseFloat(row[2], 32)
		must(t, err)
		ratings = append(ratings, rating{vectorOf(byUser, row[0]), vectorOf(byFilm, row[1]), float32(stars - mean)})
	}
	random.Shuffle(len(ratings), func(i, j int) { ratings[i], ratings[j] = ratings[j], ratings[i] })
	for range epochs {
		for _, r := range ratings {
			miss := r.stars - dot(r.user, r.film)
			for i, u := range r.user {
				r.user[i] += rate * (miss*r.film[i] - decay*u)
				r.film[i] += rate * (miss*u - decay*r.film[i])
			}
		}
	}
	return byUser, byFilm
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
	must(t, err)
	return recall
}

func TestMovieLensEmbeddingsPublishWithHighRecall(t *testing.T) {
	const settings = "source: {file: films.parquet}\nkey: id\nvector: {column: embedding}\nvalidate: {min_recall: 95%}\n"
	onBothEditions(t, func(t *testing.T, edition stack.Service) {
		t.Helper()
		v := newVectorProject(t, edition, settings)
		byUser, byFilm := factorise(t)
		var films []embedded
		for _, id := range slices.Sorted(maps.Keys(byFilm)) {
			films = append(films, embedded{id, byFilm[id]})
		}
		var table bytes.Buffer
		must(t, parquet.Write(&table, films))
		v.write("films.parquet", table.String())

		good := v.do(0, "run")
		equal(t, "counts", good.Counts, receipt.Counts{Read: 9724, Written: 9724})
		// The product's own figure is checked against one for the queries that serving makes.
		const queries = 30
		matched := 0
		for user := 1; user <= queries; user++ {
			query := byUser[fmt.Sprint(user)]
			exact := nearestTen(films, query)
			for _, id := range hitKeys(v.search(vectors.Query{Vector: query, Limit: 10})) {
				if slices.Contains(exact, id) {
					matched++
				}
			}
		}
		reported, measured := recallIn(t, good), float64(matched)/(10*queries)
		t.Logf("recall@10: %.3f reported, %.3f for users' vectors", reported, measured)
		equal(t, "both reach 0.95", min(reported, measured) >= 0.95, true)
		if edition != stack.Milvus {
			return
		}

		v.configure(settings + "index: {type: IVF_FLAT, nlist: 200, nprobe: 1}")
		held := v.do(3, "run")
		equal(t, "failed checks of an index that probes one cell in 200", held.Findings.Failed().Names(), []string{"recall"})
		equal(t, "its recall is below 0.95", recallIn(t, held) < 0.95, true)
		equal(t, "the live version", v.search(vectors.Query{Vector: byUser["1"], Limit: 10}).Version.ID, good.Version)
	})
}
