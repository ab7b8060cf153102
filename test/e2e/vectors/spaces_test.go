package vectors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"

	"feeder/internal/kind/vectors"
	"feeder/internal/localstack"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
	"feeder/test/e2e"
)

// modelChange is the rest of a config whose first pipeline has the index of space m1.
const modelChange = `  second:
    kind: vectors
    target: {connection: online, catalog: redis}
    source: {file: second/dt=*}
    key: id
    vector: {column: embedding, space: {name: m2, model: towers, compatible: [m2-tuned]}}
  people:
    kind: features
    target: {connection: redis}
    source: {file: people/dt=*}
    key: id
    vector: {column: embedding, space: m1}
`

// A recommender reads a user's vector and searches with it, as serving does.
type recommender struct {
	t       *testing.T
	people  dataset.View
	indices []*vectors.Store
}

// pair names the user's space and the index that answered, or says that none could.
func (r recommender) pair() (pair string, edition int, err error) {
	user, err := dataset.Get(r.t.Context(), r.people, []string{"1"})
	if err != nil {
		return "", 0, err
	}
	query := vectors.Query{Vector: user.Entities[0].Values[0].AppendVector(nil), Space: user.Version.Vector.Space, Limit: 10}
	found, err := searchAny(r.t.Context(), r.indices, query)
	if errors.Is(err, vectors.ErrIncompatible) {
		return query.Space.Name + " alone", -1, nil
	} else if err != nil {
		return "", 0, err
	}
	pair = query.Space.Name + " with " + found.Version.Vector.Space.Name
	if pair != "m1 with m1" && pair != "m2 with m2" && pair != "m2-tuned with m2" {
		return "", 0, fmt.Errorf("a search paired %s", pair)
	}
	edition, err = editionFound(found)
	return pair + " " + found.Version.ID, edition, err
}

// searchAny asks the first of several pipelines whose live version fits the query and answers, as during a model change.
func searchAny(ctx context.Context, stores []*vectors.Store, q vectors.Query) (e2e.Found, error) {
	var broken, unfit error
	for _, s := range stores {
		switch found, err := e2e.SearchLive(ctx, s, q); {
		case err == nil:
			return found, nil
		case errors.Is(err, vectors.ErrIncompatible):
			unfit = err
		case !errors.Is(err, dataset.ErrNothingLive):
			broken = err
		}
	}
	return e2e.Found{}, cmp.Or(broken, unfit, dataset.ErrNothingLive)
}

func TestModelChangeNeverPairsIncompatibleSpaces(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		p := e2e.NewProjectOf(t, spec.Vectors, edition, "source: {file: users.csv}\nkey: id\nvector: {column: embedding, space: m1}")
		p.Others = modelChange
		p.Configure(p.Pipeline)
		p.Worker()
		first, second, people := p.WithVectors(), p.On("second").WithVectors(), p.On("people")
		opened, target := people.Open()
		features, err := opened.Rows(t.Context(), spec.Features, target)
		e2e.Must(t, err)

		m1 := "m1 with m1 " + first.Publish(e2e.Embeddings(30, 1)).Version
		people.LandIn(1, "", e2e.Embeddings(11, 0))
		people.Do(0, "run")
		// Both models have one dimension and one metric, so nothing but the space keeps them apart.
		w := e2e.Watching(t, recommender{t, features, []*vectors.Store{second.Store, first.Store}}.pair)
		defer w.Stop()
		w.Sees(m1, 1)

		// The users move first, and back.
		people.LandIn(2, "m2", e2e.Embeddings(12, 0))
		people.Do(0, "run")
		w.Sees("m2 alone", -1)
		people.Do(0, "rollback")
		w.Sees(m1, 1)
		people.Do(3, "run")
		people.Do(0, "approve")
		w.Sees("m2 alone", -1)
		second.LandIn(1, "m2", e2e.Embeddings(30, 2))
		m2 := second.Do(0, "run").Version
		w.Sees("m2 with m2 "+m2, 2)
		people.Do(0, "rollback")
		w.Sees(m1, 1)

		// The index moves first, and the users follow in a space that it declares compatible.
		second.LandIn(2, "", e2e.Embeddings(30, 3))
		rebuilt := second.Do(0, "run").Version
		w.Sees(m1, 1)
		people.LandIn(3, "m2-tuned", e2e.Embeddings(13, 0))
		people.Do(3, "run")
		people.Do(0, "approve")
		w.Sees("m2-tuned with m2 "+rebuilt, 3)
		second.Do(0, "rollback")
		w.Sees("m2-tuned with m2 "+m2, 2)
		people.Do(0, "rollback")
		w.Sees(m1, 1)
	})
}

func TestIndexOfAnotherSpaceIsHeld(t *testing.T) {
	v := e2e.NewVectorProject(t, localstack.Milvus, "source: {file: users/dt=*}\nkey: id\nvector: {column: embedding, space: m1}")
	v.Worker()
	v.LandIn(1, "m1", e2e.Embeddings(30, 0))
	first := v.Do(0, "run")
	v.LandIn(2, "m2", e2e.Embeddings(30, 1))
	e2e.Equal(t, "failed checks", v.Do(3, "run").Findings.Failed().String(), "space: expected m1, found m2")
	m1 := vectors.Query{Vector: e2e.North(), Space: spec.Space{Name: "m1"}, Limit: 10}
	e2e.Equal(t, "the live version", v.Search(m1).Version.ID, first.Version)
	e2e.Contains(t, v.Feeder(0, "status", "users", "--json"), `"name":"m1"`)

	// An approval publishes it as what it is.
	v.Do(0, "approve")
	_, err := e2e.SearchLive(t.Context(), v.Store, m1)
	e2e.Equal(t, "a query of the old space is refused", errors.Is(err, vectors.ErrIncompatible), true)
	v.Do(0, "rollback")
	e2e.Equal(t, "the answer after a rollback", e2e.HitKeys(v.Search(m1)), e2e.NearestToNorth(0))
}
