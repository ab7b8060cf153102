package funnel

import (
	"context"
	"slices"
	"time"

	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/data"
	"feeder/serving/recall"
)

// recall asks the sources that are due, and returns how many distinct items all have given.
func (r *run) recall(ctx context.Context, end time.Time) int {
	if !r.emergency {
		r.askStores(ctx, end)
	}
	if r.emergency {
		r.askSnapshot()
	}
	return r.answer.Recalled
}

// limit allows exactly for what the request rules out and the source does not.
func (r *run) limit(f *fetch, pushed int) int {
	return min(f.depth+r.Shown.Len()+len(r.Request.Exclude)+len(r.user.seen)-pushed, data.MaxDepth)
}

func (r *run) askStores(ctx context.Context, end time.Time) {
	var (
		due  []int
		asks []recall.Ask
	)
	for i := range r.fetches {
		if f := &r.fetches[i]; f.asking() && f.due {
			f.due, f.ask.Query.Limit = false, r.limit(f, len(f.ask.Query.Exclude))
			due, asks = append(due, i), append(asks, f.ask)
		}
	}
	if len(asks) > 0 {
		ctx, cancel := context.WithDeadline(ctx, end)
		defer cancel()
		found, err := r.Recaller.Recall(ctx, asks)
		if err != nil {
			r.degrade(api.Emergency, "candidates: "+data.Trouble(err))
			return
		}
		for n, i := range due {
			r.takeFound(i, found[n])
		}
	}
	if r.answer.Recalled == 0 && slices.ContainsFunc(r.fetches, func(f fetch) bool { return f.failed }) {
		r.degrade(api.Emergency, "no source has given a candidate")
	}
}

func (r *run) takeFound(i int, found recall.Found) {
	f := &r.fetches[i]
	f.report.Milliseconds += milliseconds(found.Took)
	r.gone = r.gone || found.Gone
	if found.Trouble != "" {
		r.lose(f, found.Trouble)
		return
	}
	f.cut = found.Cut
	r.take(i, found.Hits, f.ask.Query.Limit, f.ask.Version.ID)
}

// askSnapshot lets the blender's own memory answer for the vectors, and for the first of the lists.
func (r *run) askSnapshot() {
	listed := false
	for i := range r.fetches {
		f, began := &r.fetches[i], time.Now()
		limit := r.limit(f, 0)
		switch {
		case f.Kind == spec.Vectors && r.user.vector != nil:
			hits, version := r.snapshot.Nearest(f.Pipeline, r.userQuery(limit))
			f.report.Source, f.report.Skipped = api.SourceEmergency, ""
			r.take(i, hits, limit, version)
		case f.Kind == spec.Lists && !listed && r.snapshot.Lists != nil:
			f.report.Source, f.report.Skipped, listed = api.SourcePopular, "", true
			r.take(i, r.snapshot.Popular(r.Segments, limit), limit, r.snapshot.Lists.Versions[f.Pipeline])
		case f.asking():
			f.report.Skipped = "candidate generation is not in use"
		}
		f.report.Milliseconds += milliseconds(time.Since(began))
	}
}

// take merges a source's hits into the pool, in place of those that it gave before.
func (r *run) take(i int, hits []data.Hit, asked int, version string) {
	f := &r.fetches[i]
	f.hits, f.reached = make([]*candidate, len(hits)), 0
	for n, hit := range hits {
		c := r.candidate(hit.ID)
		if !c.recalled {
			c.recalled = true
			r.answer.Recalled++
		}
		c.scores[i], f.hits[n] = hit.Score, c
	}
	f.report.Asked, f.report.Recalled, f.report.Version = asked, len(hits), version
	if version != "" {
		r.answer.Response.Versions[f.Pipeline] = version
	}
}
