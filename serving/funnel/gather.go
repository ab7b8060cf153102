package funnel

import (
	"cmp"
	"context"
	"slices"
	"time"

	"feeder/serving/api"
	"feeder/serving/data"
)

const (
	// A page that is short makes the sources be asked again, for deepen times as many, up to maxRounds in all.
	maxRounds = 8
	deepen    = 4
	// The step Light cuts quotas to one in lighter.
	lighter = 4
	// fusion is the constant of reciprocal rank fusion. The larger it is, the less the first places stand out.
	fusion = 60
)

// gather leaves in r.kept the candidates that can be shown.
func (r *run) gather(ctx context.Context) *api.Problem {
	r.stage(ctx, api.StageUser, r.readUser)
	if problem := r.bindFilters(); problem != nil {
		return problem
	}
	r.plan()
	end := r.ends.recall
	for round := 1; ; round++ {
		r.stage(ctx, api.StageRecall, func(ctx context.Context) int { return r.recall(ctx, end) })
		r.stage(ctx, api.StageFilter, r.filter)
		r.passQuotas()
		// A further round has half of the filters' time that is left.
		end = time.Now().Add(time.Until(r.ends.filter) / 2)
		if len(r.kept) >= r.enough() || r.gone || !r.widen() {
			break
		}
		if round == maxRounds || time.Until(end) <= 0 {
			r.degrade(api.Partial, "the sources have more, and there was no time to ask for it")
			break
		}
	}
	short := len(r.kept) < r.enough()
	for i := range r.fetches {
		f := &r.fetches[i]
		f.learn(len(r.Request.Filters) > 0)
		if short && f.cut {
			r.degrade(api.Partial, f.Pipeline+": has more candidates than one request can get from it")
		}
	}
	return nil
}

// passQuotas lets a page that would be short have the survivors that are already at hand.
func (r *run) passQuotas() {
	for enough := r.enough(); len(r.kept) < enough; {
		raised := false
		for i := range r.fetches {
			if f := &r.fetches[i]; f.report.Kept == f.want && f.want < enough {
				f.want, raised = enough, true
			}
		}
		if !raised {
			return
		}
		r.choose()
		enough = r.enough()
	}
}

// widen asks more of every source that has more, or else brings in the stand-in. It reports whether there is anything to ask.
func (r *run) widen() (more bool) {
	for i := range r.fetches {
		if f := &r.fetches[i]; f.asking() && f.depth < data.MaxDepth && (len(f.hits) >= f.report.Asked || f.reached < len(f.hits)) {
			f.want = max(f.want, r.enough())
			f.depth, f.due, more = min(max(deepen*f.depth, f.want), data.MaxDepth), true, true
		}
	}
	last := &r.fetches[len(r.fetches)-1]
	if !more && last.standIn && last.report.Skipped == notNeeded {
		last.report.Skipped = ""
		r.prepare(last)
		r.size(last, 1)
		return last.asking()
	}
	return more
}

// choose keeps each source's first survivors, up to what it is wanted for, and gives them their recall scores.
func (r *run) choose() {
	for _, c := range r.kept {
		c.source, c.best, c.recall = nil, 0, 0
	}
	r.kept = r.kept[:0]
	for i := range r.fetches {
		f := &r.fetches[i]
		f.report.Kept = 0
		if f.standIn && len(r.kept) > 0 {
			r.topUp(f)
			return
		}
		for _, c := range f.hits[:f.reached] {
			if f.report.Kept == f.want {
				break
			}
			if c.verdict() != "" {
				continue
			}
			part := f.Weight * fusion / float64(fusion+f.report.Kept)
			// One source needs no fusing, and keeps its own scores.
			if len(r.scene.Recall) == 1 || f.standIn {
				part = f.Weight * c.scores[i]
			}
			if c.source == nil {
				r.kept = append(r.kept, c)
			}
			if c.source == nil || part > c.best {
				c.source, c.best = f, part
			}
			c.recall += part
			f.report.Kept++
		}
	}
}

// topUp lets the stand-in fill the places that the scene's own sources have left, below all of theirs.
func (r *run) topUp(f *fetch) {
	lowest := slices.MinFunc(r.kept, func(a, b *candidate) int { return cmp.Compare(a.recall, b.recall) }).recall
	for _, c := range f.hits[:f.reached] {
		if c.source == nil && c.verdict() == "" {
			if len(r.kept) >= r.Request.Count && len(r.kept) >= r.enough() {
				return
			}
			f.report.Kept++
			c.source, c.recall = f, lowest-1+fusion/float64(fusion+f.report.Kept)
			r.kept = append(r.kept, c)
		}
	}
}
