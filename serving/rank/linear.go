package rank

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"feeder/internal/fault"
)

// linear is a weighted sum, to which a missing or infinite value adds nothing.
type linear struct {
	binder  binder
	weights []float64
}

func newLinear(weights map[string]float64) (Ranker, error) {
	// A fixed order of addition gives every replica the same scores.
	names := slices.Sorted(maps.Keys(weights))
	features, err := parseFeatures(names)
	if err != nil {
		return nil, fault.Config.Errorf("rank.linear: %w", err)
	}
	l := &linear{binder: binder{features: features, numeric: true}}
	for _, name := range names {
		l.weights = append(l.weights, weights[name])
	}
	return l, nil
}

func (l *linear) Rank(_ context.Context, in *Input) (Result, error) {
	columns, err := l.binder.bind(in)
	if err != nil {
		return Result{}, fmt.Errorf("%w: the formula needs %w", ErrUnfit, err)
	}
	result := Result{Scores: make([]float64, len(in.Items)), Model: "linear", Cells: len(in.Items) * len(columns)}
	values := make([]float64, len(in.Items))
	for c, weight := range l.weights {
		columns[c].numbers(in, values)
		for i, x := range values {
			if finite(x) {
				// The conversion forbids a fused multiply-add, which only some processors have.
				result.Scores[i] += float64(weight * x)
			} else {
				result.Missing++
			}
		}
	}
	makeFinite(result.Scores)
	return result, nil
}
