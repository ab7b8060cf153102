package versions

import (
	"context"
	"errors"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kind/lists"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

// Of a live version of lists, completeProfile reads so many lists, and takes so many scores from each.
const (
	profiledLists  = 32
	profiledScores = 256
)

// completeProfile measures, from rows in the target, what the stored profile of the live version lacks.
// It changes only live, which may be nil. A version that the target has lost is left as it is, so that it can be replaced.
func completeProfile(ctx context.Context, a *step.Attempt, live *catalog.Version) error {
	if live == nil || !live.Review.Profile.Partial() {
		return nil
	}
	profile, isLists := &live.Review.Profile, a.Pipeline.Kind == spec.Lists
	probes := profile.Probes
	if isLists {
		probes = checks.Spread(probes, profiledLists)
	}
	entities, err := a.Stores.Versions.Read(ctx, live.ID, checks.Keys(probes))
	if errors.Is(err, dataset.ErrVersionGone) || fault.KindOf(err) == fault.Corrupt {
		return nil
	}
	if err != nil {
		return err
	}
	var rows [][]record.Value
	items := lists.NewItemSample()
	for i, entity := range entities {
		switch {
		case !entity.Found:
		case isLists:
			items.Add(probes[i].Key, entity.Values)
			rows = append(rows, scoreRows(live.Schema, a.Pipeline.List.Score, entity.Values)...)
		default:
			rows = append(rows, entity.Values)
		}
	}
	if len(rows) > 0 {
		profile.Complete(rows)
	}
	profile.Items = items.IDs()
	return nil
}

// scoreRows turns a stored list back into rows of the source's schema, which have only their score.
func scoreRows(schema record.Schema, score string, stored []record.Value) [][]record.Value {
	column := schema.Index(score)
	if column < 0 {
		return nil
	}
	var rows [][]record.Value
	for _, v := range lists.Scores(stored, profiledScores) {
		row := make([]record.Value, len(schema))
		row[column] = v
		rows = append(rows, row)
	}
	return rows
}
