package funnel

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/record"
	"feeder/serving/api"
	"feeder/serving/blend"
	"feeder/serving/data"
	"feeder/serving/fallback"
)

// placement is a pin or an insert.
type placement struct {
	*candidate
	action   string
	position int
}

func (p placement) passed() bool { return p.drop == "" && (!p.seen || p.action == api.SourcePin) }

// enough returns how many candidates must be kept to fill the page. One that is placed on a later page fills nothing.
func (r *run) enough() int {
	in := blend.Input{Count: r.Request.Count, Offset: r.Shown.Len()}
	for _, p := range r.placed {
		if p.passed() {
			in.Placed = append(in.Placed, blend.Placed{Candidate: blend.Candidate{ID: p.id, Source: p.action}, Position: p.position})
		}
	}
	if in.Placed == nil {
		return in.Count
	}
	free, held := blend.Room(in)
	for id := range held {
		if r.pool.byID[id].source != nil {
			free++
		}
	}
	return max(free, in.Count)
}

// takeRules brings the items that are pinned or inserted on this page into the pool, so that they are filtered too.
func (r *run) takeRules() {
	if r.Rules == nil {
		return
	}
	r.places = rule.Page{Offset: r.Shown.Len(), Count: r.Request.Count}
	for _, placing := range r.Rules.OnPage(r.places, r.scene.Name, r.Now) {
		r.place(r.candidate(placing.Item), placing)
	}
}

// takeRulesOf notes a new candidate's boosts, and its places on other pages: one on a later page keeps it off this one.
func (r *run) takeRulesOf(c *candidate) {
	if r.Rules == nil {
		return
	}
	for promotion := range r.Rules.Promoting(c.id, r.scene.Name, r.Now) {
		switch {
		case promotion.Action == rule.Boost:
			if r.boosts == nil {
				r.boosts = map[string]float64{}
			}
			r.boosts[c.id] += promotion.Boost
		case !r.places.Wants(promotion):
			r.place(c, promotion)
		}
	}
}

func (r *run) place(c *candidate, by *rule.Rule) {
	action := api.SourceInsert
	if by.Action == rule.Pin {
		action = api.SourcePin
	}
	r.placed = append(r.placed, placement{c, action, by.Position})
}

// page blends the ranked candidates into a page, fills it up if a fault has left it short, and makes the next token.
func (r *run) page(ctx context.Context) *Answer {
	var blended blend.Output
	response := r.answer.Response
	r.stage(ctx, api.StageBlend, func(context.Context) int {
		blended = r.scene.blender.Page(r.blendInput())
		response.Items = make([]api.Item, len(blended.Items))
		for i, item := range blended.Items {
			response.Items[i] = api.Item{ID: item.ID, Score: item.Score, Source: item.Source}
		}
		return len(response.Items)
	})
	r.stage(ctx, api.StagePage, func(context.Context) int {
		troubled := response.Step.Below(api.Light)
		if troubled && len(response.Items) < r.Request.Count {
			r.fillUp()
		}
		// With neither candidates nor features, nothing but precomputed lists has gone into the page.
		if r.emergency && r.unranked && r.user.row == nil {
			response.Step = api.Pumpkin
		}
		for _, item := range response.Items {
			r.Shown.Add(item.ID)
		}
		// A page that a fault has cut short is not the end of the feed.
		if len(response.Items) == r.Request.Count || troubled && len(response.Items) > 0 {
			response.NextPage = r.Signer.Seal(r.Shown, r.Request.User, r.Request.Scene)
		}
		return len(response.Items)
	})
	if set := r.Rules; set != nil {
		response.RulesAge = new(max(0, time.Since(set.CurrentAt()).Round(time.Millisecond).Seconds()))
		response.Versions[r.Serving.Rules] = strconv.FormatInt(set.Revision, 10)
	}
	r.report(blended)
	return &r.answer
}

func (r *run) blendInput() blend.Input {
	in := blend.Input{
		Ranked: make([]blend.Candidate, len(r.kept)), Boosts: r.boosts, Count: r.Request.Count, Offset: r.Shown.Len(),
		Light: r.light || r.unranked && r.answer.Unread > 0,
	}
	author, category := -1, -1
	if !in.Light && r.scene.Diversity.Author > 0 {
		author = r.filters.schema.Index(r.Item.Author)
	}
	if !in.Light && (r.scene.Diversity.Category > 0 || len(r.scene.Shares) > 0) {
		category = r.filters.schema.Index(r.Item.Category)
	}
	describe := func(c *candidate, source string) blend.Candidate {
		b := blend.Candidate{ID: c.id, Source: source, Score: c.rank}
		if c.row != nil && author >= 0 {
			b.Author = strings.Join(data.Texts(c.row[author]), "\x00")
		}
		if c.row != nil && category >= 0 {
			b.Categories = data.Texts(record.Listed(c.row[category]))
		}
		return b
	}
	for i, c := range r.kept {
		in.Ranked[i] = describe(c, c.source.report.Source)
	}
	for _, p := range r.placed {
		if p.passed() {
			in.Placed = append(in.Placed, blend.Placed{Candidate: describe(p.candidate, p.action), Position: p.position})
		}
	}
	return in
}

// fillUp adds items from the pumpkin's chain, but none that this request has already dropped or placed.
func (r *run) fillUp() {
	response, ask := r.answer.Response, r.Ask
	ask.Skip = func(id string) bool {
		c := r.pool.byID[id]
		return r.filters.seen[id] || c != nil && c.drop != "" && c.drop != api.UnknownAuthor ||
			slices.ContainsFunc(response.Items, func(item api.Item) bool { return item.ID == id })
	}
	// Filters that do not fit the fallback snapshot match none of it.
	items, _ := fallback.Fill(r.chain(r.snapshot), r.Pumpkin.Fixed, ask, r.Request.Count-len(response.Items))
	for _, item := range items {
		if last := len(response.Items) - 1; last >= 0 {
			item.Score = min(item.Score, response.Items[last].Score)
		}
		response.Items = append(response.Items, item)
	}
}
