package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"feeder/internal/kind/vectors"
	"feeder/internal/localstack"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
	"feeder/internal/store/milvus"
	"feeder/internal/store/milvus/milvustest"
)

// VectorBatch is the most rows that one insert holds.
const VectorBatch = 8192

var ErrOutage = errors.New("injected outage")

// Disturb gives the calls to one method to the fault, and lets all others pass.
func Disturb(x *milvustest.P, method string, fault func(forward func() error) error) {
	x.Inject(func(called string, forward func() error) error {
		if called == method {
			return fault(forward)
		}
		return forward()
	})
}

const (
	EmbeddingsFile = "source: {file: users.csv}\nkey: id\nvector: {column: embedding}\n"
	// KeepLittle drops every collection that a plain rollback does not need, as soon as it can.
	KeepLittle = "keep: {versions: 1, retention: 0s}\n"
)

// A VectorProject's pipeline writes to Milvus. Its checks go round any proxy.
type VectorProject struct {
	*Project
	Store    *vectors.Store
	Direct   *milvus.Client
	Outsider *milvustest.Outsider
}

func NewVectorProject(t *testing.T, edition localstack.Service, pipeline string) *VectorProject {
	t.Helper()
	return NewProjectOf(t, spec.Vectors, edition, pipeline).WithVectors()
}

func (p *Project) WithVectors() *VectorProject {
	p.T.Helper()
	opened, target := p.Open()
	store, err := opened.Vectors(p.T.Context(), target)
	Must(p.T, err)
	direct := milvus.New(milvus.Options{Address: p.Target})
	p.T.Cleanup(func() { _ = direct.Close() })
	v := &VectorProject{Project: p, Store: store, Direct: direct, Outsider: milvustest.Connect(p.T, p.Target)}
	// Every loaded collection slows the shared server for the tests that follow.
	p.T.Cleanup(func() {
		if v.Outsider.AliasTarget(store.Alias()) != "" {
			v.Outsider.DropAlias(store.Alias())
		}
		for _, collection := range v.Collections() {
			v.Outsider.Drop(collection)
		}
	})
	return v
}

func (v *VectorProject) Collections() []string {
	v.T.Helper()
	// Cleanups call this too, after the test's context has ended.
	names, err := v.Direct.Collections(context.WithoutCancel(v.T.Context()))
	Must(v.T, err)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, v.Store.Alias()+"__") })
}

// ThroughMilvusProxy puts a proxy between the commands and Milvus.
func (v *VectorProject) ThroughMilvusProxy() *milvustest.P {
	v.T.Helper()
	x := milvustest.Proxy(v.T, v.Target)
	v.Target = x.Address()
	v.Configure(v.Pipeline)
	return x
}

// North is the query by which tests tell editions apart.
func North() []float32 { return []float32{1, 0, 0, 0, 0, 0, 0, 0} }

// Embedding returns the vector of one of the ids 1 to n. The ten nearest to north are the ids after the edition, in order.
func Embedding(id, n, edition int) []float32 {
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

func Spelt(vector []float32) string { return strings.ReplaceAll(fmt.Sprint(vector), " ", ",") }

// Embeddings returns a CSV of ids 1 to n.
func Embeddings(n, edition int) string {
	var text strings.Builder
	text.WriteString("id,embedding\n")
	for id := 1; id <= n; id++ {
		fmt.Fprintf(&text, "%d,%q\n", id, Spelt(Embedding(id, n, edition)))
	}
	return text.String()
}

// Found is the answer to one search, and the version that gave it.
type Found struct {
	Version *catalog.Version
	Hits    []vectors.Hit
}

// SearchLive pins the live version and searches it.
func SearchLive(ctx context.Context, s *vectors.Store, q vectors.Query) (found Found, err error) {
	err = dataset.Pin(ctx, s, func(v *catalog.Version) (err error) {
		found.Version = v
		found.Hits, err = s.SearchVersion(ctx, v, q)
		return err
	})
	return found, err
}

func HitKeys(found Found) []string {
	keys := []string{}
	for _, hit := range found.Hits {
		keys = append(keys, hit.Key)
	}
	return keys
}

func NearestToNorth(edition int) []string {
	var keys []string
	for id := edition + 1; id <= edition+10; id++ {
		keys = append(keys, fmt.Sprint(id))
	}
	return keys
}

func (v *VectorProject) Search(q vectors.Query) Found {
	v.T.Helper()
	found, err := SearchLive(v.T.Context(), v.Store, q)
	Must(v.T, err)
	return found
}

// Reads checks the version and the edition that Feeder's reader gets.
func (v *VectorProject) Reads(version string, edition int) {
	v.T.Helper()
	found := v.Search(vectors.Query{Vector: North(), Limit: 10})
	Equal(v.T, "the live version", found.Version.ID, version)
	Equal(v.T, "the reader's answer", HitKeys(found), NearestToNorth(edition))
}

func (v *VectorProject) AliasAnswers(edition int) {
	v.T.Helper()
	keys, err := v.Outsider.Search(v.Store.Alias(), North(), 10, "")
	Must(v.T, err)
	Equal(v.T, "the answer through the alias", keys, NearestToNorth(edition))
}

// Answers checks that the reader, another team's client on the alias, and status all agree.
func (v *VectorProject) Answers(version string, edition int) {
	v.T.Helper()
	v.Reads(version, edition)
	v.AliasAnswers(edition)
	s, collection := v.Status(), v.Store.CollectionName(version)
	Equal(v.T, "status", []string{s.Live.Alias, s.Live.Collection, s.AliasServes}, []string{v.Store.Alias(), collection, collection})
}

// On returns the project with its commands aimed at another of its pipelines.
func (p *Project) On(name string) *Project {
	other := *p
	other.Name = name
	return &other
}

// LandIn writes a ready partition to the pipeline's own folder, with a manifest if it is given a space.
func (p *Project) LandIn(day int, space, content string) {
	p.T.Helper()
	partition := fmt.Sprintf("%s/dt=2026-03-%02d/", p.Name, day)
	p.Write(partition+"part-0.csv", content)
	if space != "" {
		p.Write(partition+"_MANIFEST.json", `{"space":"`+space+`"}`)
	}
	p.Write(partition+"_SUCCESS", "")
}
