package tagsync

import (
	"context"
	"slices"

	"feeder/activities/step"
	"feeder/internal/kind/tags"
	"feeder/internal/record"
	"feeder/internal/run/checks"
)

// collapsedInChunk compares the columns of a compared chunk with the live index, if there is one.
// An increment may rightly give all its rows one value, so it counts only once it has changed most of the index.
func collapsedInChunk(ctx context.Context, a *step.Attempt, live string, chunk *tags.Chunk) (checks.Findings, error) {
	scan := &chunk.Scan
	full := scan.Lower.IsZero() && !a.Pipeline.Source.Incremental
	sweeping := !scan.Target.Building && 2*scan.Progress.Changed > scan.Before
	differs := func(e tags.Entry) bool { return e.Effect == tags.Create || e.Effect == tags.Change }
	if live == "" || !full && !sweeping || !slices.ContainsFunc(chunk.Entries, differs) {
		return nil, nil
	}
	var survey checks.Survey
	for _, entry := range chunk.Entries {
		if doc := entry.Document; !doc.Deleted && (full || differs(entry)) {
			survey.Add(doc.Key, doc.Values(chunk.Columns))
		}
	}
	whole := full && chunk.Last && scan.Progress.Valid <= chunk.Counts.Read
	return collapsed(ctx, a, &survey, chunk.Columns, whole)
}

// collapsed returns the checks that the surveyed rows fail against the live documents with their keys.
func collapsed(ctx context.Context, a *step.Attempt, survey *checks.Survey, columns record.Schema, whole bool) (checks.Findings, error) {
	keys := survey.Keys()
	if len(keys) == 0 {
		return nil, nil
	}
	_, entities, err := a.Stores.Index.Get(ctx, keys)
	if err != nil {
		return nil, err
	}
	var live [][]record.Value
	for _, entity := range entities {
		if entity.Found {
			live = append(live, entity.Values(columns))
		}
	}
	return survey.Judge(a.Pipeline.Validate, columns, live, whole), nil
}

// respelt returns the check that keys fail if they are those of the live index, written another way.
func respelt(ctx context.Context, a *step.Attempt, live string, added []string) (checks.Findings, error) {
	if live == "" || len(added) == 0 {
		return nil, nil
	}
	latest, err := a.Stores.Index.Latest(ctx, live, checks.MaxNewKeys)
	if err != nil {
		return nil, err
	}
	keys := checks.CompareKeys(added, latest, len(a.Pipeline.Key))
	stamps, err := a.Stores.Index.Stamps(ctx, live, keys.Keys(), nil)
	if err != nil {
		return nil, err
	}
	isLive := map[string]bool{}
	for _, stamp := range stamps {
		isLive[stamp.Key] = stamp.Found && !stamp.Deleted
	}
	return keys.Judge(isLive), nil
}
