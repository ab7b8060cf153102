package funnel

import (
	"context"
	"math"
	"slices"
	"time"

	"feeder/internal/record"
	"feeder/serving/api"
	"feeder/serving/data"
)

// filters is what a request's candidates are held against.
type filters struct {
	// live is bound to schema, that of the pinned item features, and cached to that of the fallback snapshot.
	live, cached   api.Conditions
	schema         record.Schema
	excluded, seen map[string]bool
	// Filters that do not fit the fallback snapshot match none of it.
	fitsSnapshot bool
	// authors says that a rule blocks an author just now.
	authors bool
}

func setOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

func (r *run) bindFilters() (problem *api.Problem) {
	f := &r.filters
	f.excluded, f.seen = setOf(r.Request.Exclude), setOf(r.user.seen)
	if f.authors = r.Rules != nil && r.Rules.BlocksAuthors(r.scene.Name, r.Now); f.authors && r.Item.Author == "" {
		f.authors = false
		r.lacks("a rule blocks an author, and cannot be applied (see: serving.item.author)", true)
	}
	if r.Item.Features == "" {
		return nil
	}
	if r.snapshot.Lists != nil {
		var unfit *api.Problem
		f.cached, unfit = r.Request.Filters.Bind(r.snapshot.Lists.Schema)
		f.fitsSnapshot = unfit == nil
	}
	items := r.pins[r.Item.Features]
	if items.err != nil {
		r.failed(api.Unranked, r.Item.Features, items.err)
		return nil //nolint:nilerr // A store's fault degrades the answer, and is not the request's.
	}
	r.used(items.Version)
	r.wantItemColumns(items.Version)
	f.schema = items.Schema
	f.live, problem = r.Request.Filters.Bind(f.schema)
	return problem
}

// candidate returns the pool's candidate for an id. A new one goes through the filters that need only its id.
func (r *run) candidate(id string) *candidate {
	if c := r.pool.byID[id]; c != nil {
		return c
	}
	c := r.pool.add(id)
	c.seen = r.filters.seen[id]
	switch {
	case r.Rules != nil && r.Rules.Blocks(id, "", r.scene.Name, r.Now):
		c.drop = api.Blocked
	case r.filters.excluded[id]:
		c.drop = api.Excluded
	case r.Shown.Has(id):
		c.drop = api.Shown
	}
	r.takeRulesOf(c)
	return c
}

// filter takes each source's candidates as deep as it was asked to go, and returns how many of them are kept.
func (r *run) filter(ctx context.Context) int {
	var fresh []*candidate
	check := func(c *candidate) {
		if c.drop == "" && !c.checked {
			c.checked, fresh = true, append(fresh, c)
		}
	}
	for i := range r.fetches {
		f := &r.fetches[i]
		f.reached = 0
		for counted := 0; f.reached < len(f.hits) && counted < f.depth; f.reached++ {
			c := f.hits[f.reached]
			if !foreseen(c.verdict()) {
				counted++
				check(c)
			}
		}
	}
	for _, p := range r.placed {
		check(p.candidate)
	}
	for _, id := range r.Request.WhyNot {
		check(r.candidate(id))
	}
	r.checkFeatures(ctx, r.dropDeleted(ctx, fresh))
	r.choose()
	return len(r.kept)
}

func idsOf(candidates []*candidate) []string {
	ids := make([]string, len(candidates))
	for i, c := range candidates {
		ids[i] = c.id
	}
	return ids
}

// dropDeleted returns the candidates that the content index has not deleted. It leaves half of the stage's time to the features.
func (r *run) dropDeleted(ctx context.Context, candidates []*candidate) []*candidate {
	var (
		indices []*data.Version
		doubted = candidates
	)
	for _, name := range r.Item.Index {
		if p := r.pins[name]; p.err == nil {
			indices = append(indices, p.Version)
		} else if !data.NothingLive(p.err) {
			r.failed(api.Partial, name, p.err)
		}
	}
	// What the one index has just recalled is in it.
	if i := slices.IndexFunc(r.fetches, func(f fetch) bool { return len(r.Item.Index) == 1 && f.Pipeline == r.Item.Index[0] }); i >= 0 {
		doubted = slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return !math.IsNaN(c.scores[i]) })
	}
	ctx, cancel := context.WithTimeout(ctx, min(time.Until(r.ends.filter)/2, r.ends.filter.Sub(r.ends.recall)))
	defer cancel()
	sure := len(indices) == len(r.Item.Index)
	deleted := r.Reader.Deleted(ctx, indices, r.Item.Indexed && sure, idsOf(doubted), func(v *data.Version, err error) {
		sure = false
		r.failed(api.Partial, v.Pipeline, err)
	})
	for i, c := range doubted {
		if deleted[i] || !sure && r.snapshot.Deleted(c.id) {
			c.drop = api.Deleted
		}
	}
	return slices.DeleteFunc(candidates, func(c *candidate) bool { return c.drop != "" })
}

// checkFeatures reads the candidates' features in one batch, and applies the author blocks and the request's filters.
// Where they cannot be read, it goes by what the fallback snapshot knows.
func (r *run) checkFeatures(ctx context.Context, candidates []*candidate) {
	if r.Item.Features == "" || len(candidates) == 0 {
		return
	}
	items := r.pins[r.Item.Features]
	rows, err := make([][]record.Value, len(candidates)), items.err
	if err == nil {
		ctx, cancel := context.WithDeadline(ctx, r.ends.filter)
		defer cancel()
		if rows, err = r.Reader.Items(ctx, items.Version, idsOf(candidates)); err != nil {
			r.failed(api.Unranked, r.Item.Features, err)
		}
	}
	r.wantSums(items.Version, !r.scene.Rank.IsZero() || len(r.Request.Filters) > 0, rows...)
	author := r.filters.schema.Index(r.Item.Author)
	for i, c := range candidates {
		if c.row = rows[i]; c.row == nil && err != nil {
			c.drop = r.judgeCached(c.id)
		} else {
			c.drop = r.judge(c, author)
		}
	}
}

func (r *run) judge(c *candidate, author int) api.Drop {
	if r.filters.authors {
		if c.row == nil || author < 0 {
			return api.UnknownAuthor
		}
		for _, name := range data.Authors(c.row[author]) {
			if r.Rules.Blocks(c.id, name, r.scene.Name, r.Now) {
				return api.BlockedAuthor
			}
		}
	}
	if !r.filters.live.Match(c.row) {
		return api.Filtered
	}
	return ""
}

func (r *run) judgeCached(id string) api.Drop {
	switch item := r.snapshot.Item(id); {
	case r.filters.authors && item.Author == "":
		return api.UnknownAuthor
	case r.filters.authors && item.BlockedBy(r.Rules, r.scene.Name, r.Now):
		return api.BlockedAuthor
	case len(r.Request.Filters) > 0 && (!r.filters.fitsSnapshot || !r.filters.cached.Match(item.Values)):
		return api.Filtered
	default:
		return ""
	}
}
