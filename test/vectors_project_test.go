package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/kind/vectors"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
	"feeder/internal/store/milvus/milvustest"
)

const (
	embeddingsFile = "source: {file: users.csv}\nkey: id\nvector: {column: embedding}\n"
	// keepLittle drops every collection that a plain rollback does not need, as soon as it can.
	keepLittle = "keep: {versions: 1, retention: 0s}\n"
)

// A vectorProject's pipeline writes to Milvus. Its checks go round any proxy.
type vectorProject struct {
	*project
	store    *vectors.Store
	direct   *milvus.Client
	outsider *milvustest.Outsider
}

func newVectorProject(t *testing.T, edition localstack.Service, pipeline string) *vectorProject {
	t.Helper()
	return newProjectOf(t, spec.Vectors, edition, pipeline).withVectors()
}

func (p *project) withVectors() *vectorProject {
	p.t.Helper()
	opened, target := p.open()
	store, err := opened.Vectors(p.t.Context(), target)
	must(p.t, err)
	direct := milvus.New(milvus.Options{Address: p.target})
	p.t.Cleanup(func() { _ = direct.Close() })
	v := &vectorProject{project: p, store: store, direct: direct, outsider: milvustest.Connect(p.t, p.target)}
	// Every loaded collection slows the shared server for the tests that follow.
	p.t.Cleanup(func() {
		if v.outsider.AliasTarget(store.Alias()) != "" {
			v.outsider.DropAlias(store.Alias())
		}
		for _, collection := range v.collections() {
			v.outsider.Drop(collection)
		}
	})
	return v
}

func (v *vectorProject) collections() []string {
	v.t.Helper()
	// Cleanups call this too, after the test's context has ended.
	names, err := v.direct.Collections(context.WithoutCancel(v.t.Context()))
	must(v.t, err)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, v.store.Alias()+"__") })
}

func (v *vectorProject) collection(r receipt.Receipt) string {
	return v.store.CollectionName(r.Version)
}

// throughMilvusProxy puts a proxy between the commands and Milvus.
func (v *vectorProject) throughMilvusProxy() *milvustest.P {
	v.t.Helper()
	x := milvustest.Proxy(v.t, v.target)
	v.target = x.Address()
	v.configure(v.pipeline)
	return x
}

func onBothEditions(t *testing.T, test func(*testing.T, localstack.Service)) {
	t.Helper()
	t.Parallel()
	t.Run("full", func(t *testing.T) { test(t, stacktest.MilvusFull) })
	t.Run("lite", func(t *testing.T) { test(t, localstack.Milvus) })
}

// north is the query by which tests tell editions apart.
func north() []float32 { return []float32{1, 0, 0, 0, 0, 0, 0, 0} }

// embedding returns the vector of one of the ids 1 to n. The ten nearest to north are the ids after the edition, in order.
func embedding(id, n, edition int) []float32 {
	rank := (id - 1 - edition + n) % n
	random := rand.New(rand.NewPCG(uint64(rank), 0))
	vector := make([]float32, 8)
	for i := range vector {
		vector[i] = float32(random.IntN(2000)-1000) / 1024
	}
	vector[0] /= 4
	if rank < 10 {
		vector = []float32{1, float32(rank) / 8, 0, 0, 0, 0, 0, 0}
	}
	return vector
}

func spelt(vector []float32) string { return strings.ReplaceAll(fmt.Sprint(vector), " ", ",") }

// embeddings returns a CSV of ids 1 to n.
func embeddings(n, edition int) string {
	var text strings.Builder
	text.WriteString("id,embedding\n")
	for id := 1; id <= n; id++ {
		fmt.Fprintf(&text, "%d,%q\n", id, spelt(embedding(id, n, edition)))
	}
	return text.String()
}

func hitKeys(found vectors.Found) []string {
	keys := []string{}
	for _, hit := range found.Hits {
		keys = append(keys, hit.Key)
	}
	return keys
}

func nearestToNorth(edition int) []string {
	var keys []string
	for id := edition + 1; id <= edition+10; id++ {
		keys = append(keys, fmt.Sprint(id))
	}
	return keys
}

// editionFound fails unless an answer to north is the whole of one edition's.
func editionFound(found vectors.Found) (edition int, err error) {
	keys := hitKeys(found)
	if len(keys) > 0 {
		edition, _ = strconv.Atoi(keys[0])
	}
	edition--
	if !slices.Equal(keys, nearestToNorth(edition)) {
		return 0, fmt.Errorf("version %s gave a partial or mixed answer: %v", found.Version.ID, keys)
	}
	return edition, nil
}

func (v *vectorProject) search(q vectors.Query) vectors.Found {
	v.t.Helper()
	found, err := v.store.Search(v.t.Context(), q)
	must(v.t, err)
	return found
}

func (v *vectorProject) watch() *watch {
	return watching(v.t, func() (string, int, error) {
		ctx, cancel := context.WithTimeout(v.t.Context(), testwait.Patience)
		defer cancel()
		found, err := v.store.Search(ctx, vectors.Query{Vector: north(), Limit: 10})
		if err != nil {
			return "", 0, err
		}
		edition, err := editionFound(found)
		return found.Version.ID, edition, err
	})
}

// reads checks the version and the edition that Feeder's reader gets.
func (v *vectorProject) reads(version string, edition int) {
	v.t.Helper()
	found := v.search(vectors.Query{Vector: north(), Limit: 10})
	equal(v.t, "the live version", found.Version.ID, version)
	equal(v.t, "the reader's answer", hitKeys(found), nearestToNorth(edition))
}

func (v *vectorProject) aliasAnswers(edition int) {
	v.t.Helper()
	keys, err := v.outsider.Search(v.store.Alias(), north(), 10, "")
	must(v.t, err)
	equal(v.t, "the answer through the alias", keys, nearestToNorth(edition))
}

// answers checks that the reader, another team's client on the alias, and status all agree.
func (v *vectorProject) answers(version string, edition int) {
	v.t.Helper()
	v.reads(version, edition)
	v.aliasAnswers(edition)
	s, collection := v.status(), v.store.CollectionName(version)
	equal(v.t, "status", []string{s.Live.Alias, s.Live.Collection, s.AliasServes}, []string{v.store.Alias(), collection, collection})
}

// keeps checks that Milvus holds the collections of these versions and of no other.
func (v *vectorProject) keeps(runs ...receipt.Receipt) {
	v.t.Helper()
	var want []string
	for _, r := range runs {
		want = append(want, v.collection(r))
	}
	equal(v.t, "collections", v.collections(), slices.Sorted(slices.Values(want)))
}
