// Package recall is candidate generation: it asks several sources at once, and gives what each had in time.
package recall

import (
	"context"
	"sync"
	"time"

	"feeder/internal/spec"
	"feeder/serving/data"
)

// Ask is a question to one source. It needs no scene, so any process with the pipeline can answer it.
type Ask struct {
	Version data.Ref
	// Query has only its Limit set for a lists pipeline.
	Query data.Query
	// Lists names the lists to read first.
	Lists []string
	// OnlyNamed says that the request's filters chose Lists, and so rule out the others.
	OnlyNamed bool
}

// Found is one source's answer.
type Found struct {
	Hits []data.Hit
	// Cut says that the source has more, which a higher limit would not give.
	Cut  bool
	Took time.Duration
	// Trouble says why the source failed, and is empty if it did not.
	Trouble string
	// Gone says that the version has been retired.
	Gone bool
}

// Local reads the stores.
type Local struct {
	Reader *data.Reader
}

// Recall implements funnel.Recaller.
func (l Local) Recall(ctx context.Context, asks []Ask) ([]Found, error) { return l.Ask(ctx, asks), nil }

// Ask returns one Found for each Ask, by the time that ctx ends.
func (l Local) Ask(ctx context.Context, asks []Ask) []Found {
	found := make([]Found, len(asks))
	answer := func(i int) {
		began := time.Now()
		hits, cut, err := l.ask(ctx, asks[i])
		found[i] = Found{Hits: hits, Cut: cut, Took: time.Since(began)}
		if err != nil {
			found[i] = Found{Took: found[i].Took, Trouble: data.Trouble(err), Gone: data.IsGone(err)}
		}
	}
	var others sync.WaitGroup
	for i := 1; i < len(asks); i++ {
		others.Go(func() { answer(i) })
	}
	if len(asks) > 0 {
		answer(0)
	}
	others.Wait()
	return found
}

func (l Local) ask(ctx context.Context, ask Ask) (hits []data.Hit, cut bool, err error) {
	v, err := l.Reader.At(ctx, ask.Version)
	if err != nil {
		return nil, false, err
	}
	ask.Query.Limit = min(max(ask.Query.Limit, 1), data.MaxDepth)
	if v.Outline().Kind == spec.Lists {
		return l.Reader.Recall(ctx, v, ask.Lists, ask.OnlyNamed, ask.Query.Limit)
	}
	return l.Reader.Search(ctx, v, ask.Query)
}
