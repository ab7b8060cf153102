package test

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

// on returns the project with its commands aimed at another of its pipelines.
func (p *project) on(name string) *project {
	other := *p
	other.name = name
	return &other
}

// landIn writes a ready partition to the pipeline's own folder, with a manifest if it is given a space.
func (p *project) landIn(day int, space, content string) {
	p.t.Helper()
	partition := fmt.Sprintf("%s/dt=2026-03-%02d/", p.name, day)
	p.write(partition+"part-0.csv", content)
	if space != "" {
		p.write(partition+"_MANIFEST.json", `{"space":"`+space+`"}`)
	}
	p.write(partition+"_SUCCESS", "")
}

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
func searchAny(ctx context.Context, stores []*vectors.Store, q vectors.Query) (vectors.Found, error) {
	var broken, unfit error
	for _, s := range stores {
		switch found, err := s.Search(ctx, q); {
		case err == nil:
			return found, nil
		case errors.Is(err, vectors.ErrIncompatible):
			unfit = err
		case !errors.Is(err, dataset.ErrNothingLive):
			broken = err
		}
	}
	return vectors.Found{}, cmp.Or(broken, unfit, dataset.ErrNothingLive)
}

func TestModelChangeNeverPairsIncompatibleSpaces(t *testing.T) {
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		p := newProjectOf(t, spec.Vectors, edition, "source: {file: users.csv}\nkey: id\nvector: {column: embedding, space: m1}")
		p.others = modelChange
		p.configure(p.pipeline)
		p.worker()
		first, second, people := p.withVectors(), p.on("second").withVectors(), p.on("people")
		opened, target := people.open()
		features, err := opened.Features(t.Context(), target)
		must(t, err)

		m1 := "m1 with m1 " + first.publish(embeddings(30, 1)).Version
		people.landIn(1, "", embeddings(11, 0))
		people.do(0, "run")
		// Both models have one dimension and one metric, so nothing but the space keeps them apart.
		w := watching(t, recommender{t, features, []*vectors.Store{second.store, first.store}}.pair)
		defer w.stop()
		w.sees(m1, 1)

		// The users move first, and back.
		people.landIn(2, "m2", embeddings(12, 0))
		people.do(0, "run")
		w.sees("m2 alone", -1)
		people.do(0, "rollback")
		w.sees(m1, 1)
		people.do(3, "run")
		people.do(0, "approve")
		w.sees("m2 alone", -1)
		second.landIn(1, "m2", embeddings(30, 2))
		m2 := second.do(0, "run").Version
		w.sees("m2 with m2 "+m2, 2)
		people.do(0, "rollback")
		w.sees(m1, 1)

		// The index moves first, and the users follow in a space that it declares compatible.
		second.landIn(2, "", embeddings(30, 3))
		rebuilt := second.do(0, "run").Version
		w.sees(m1, 1)
		people.landIn(3, "m2-tuned", embeddings(13, 0))
		people.do(3, "run")
		people.do(0, "approve")
		w.sees("m2-tuned with m2 "+rebuilt, 3)
		second.do(0, "rollback")
		w.sees("m2-tuned with m2 "+m2, 2)
		people.do(0, "rollback")
		w.sees(m1, 1)
	})
}

func TestIndexOfAnotherSpaceIsHeld(t *testing.T) {
	v := newVectorProject(t, localstack.Milvus, "source: {file: users/dt=*}\nkey: id\nvector: {column: embedding, space: m1}")
	v.worker()
	v.landIn(1, "m1", embeddings(30, 0))
	first := v.do(0, "run")
	v.landIn(2, "m2", embeddings(30, 1))
	equal(t, "failed checks", v.do(3, "run").Findings.Failed().String(), "space: expected m1, found m2")
	m1 := vectors.Query{Vector: north(), Space: spec.Space{Name: "m1"}, Limit: 10}
	equal(t, "the live version", v.search(m1).Version.ID, first.Version)
	contains(t, v.feeder(0, "status", "users", "--json"), `"name":"m1"`)

	// An approval publishes it as what it is.
	v.do(0, "approve")
	_, err := v.store.Search(t.Context(), m1)
	equal(t, "a query of the old space is refused", errors.Is(err, vectors.ErrIncompatible), true)
	v.do(0, "rollback")
	equal(t, "the answer after a rollback", hitKeys(v.search(m1)), nearestToNorth(0))
}
