package funnel

import (
	"cmp"
	"math"
	"slices"

	"feeder/internal/record"
	"feeder/serving/api"
	"feeder/serving/blend"
	"feeder/serving/data"
	"feeder/serving/rank"
)

// Answer is a page, and what metrics want to know of how it was made. An answer that
// skipped the funnel has only its Response.
type Answer struct {
	Response *api.Response
	// Funnel has Items only if the request asked for an explanation.
	Funnel api.Explanation
	// Recalled counts distinct candidates. Of those that were kept, Unread had no features.
	Recalled, Unread int
	// Ranked is zero unless a ranker scored them.
	Ranked rank.Result
	// Users and Items are the pinned features, where there are any.
	Users, Items *data.Version
	// User is the user's row, and Rows has that of each item on the page. An unknown one is nil.
	User []record.Value
	Rows [][]record.Value
}

func (r *run) report(blended blend.Output) {
	a := &r.answer
	a.Users, a.User, a.Items = r.user.version, r.user.row, r.pins[r.Item.Features].Version
	a.Rows = make([][]record.Value, len(a.Response.Items))
	for i, item := range a.Response.Items {
		if c := r.pool.byID[item.ID]; c != nil {
			a.Rows[i] = c.row
		}
	}
	for _, f := range r.fetches {
		a.Funnel.Sources = append(a.Funnel.Sources, f.report)
	}
	for _, c := range r.pool.byID {
		if c.recalled && c.source == nil {
			a.Funnel.Dropped[cmp.Or(c.verdict(), api.OverQuota)]++
		}
	}
	if r.Request.Explain {
		a.Funnel.Items = r.explainItems(blended)
		a.Response.Explain = &a.Funnel
	}
	if len(r.Request.WhyNot) > 0 {
		a.Response.WhyNot = map[string]api.Verdict{}
		for _, id := range r.Request.WhyNot {
			drop := r.whyNot(id, blended)
			a.Response.WhyNot[id] = api.Verdict{Stage: drop.Stage(), Reason: drop}
		}
	}
}

func (r *run) explainItems(blended blend.Output) []api.ItemReport {
	reports := make([]api.ItemReport, len(r.answer.Response.Items))
	for i, item := range r.answer.Response.Items {
		report := &reports[i]
		report.ID, report.Sources = item.ID, map[string]float64{}
		if i >= len(blended.Items) {
			continue
		}
		c := r.pool.byID[item.ID]
		report.Recall, report.Rank, report.Boost, report.Bonus = c.recall, c.rank, blended.Items[i].Boost, blended.Items[i].Bonus
		for n, score := range c.scores {
			if !math.IsNaN(score) {
				report.Sources[r.fetches[n].report.Source] = score
			}
		}
	}
	return reports
}

// whyNot names a filter also for an item that no source recalled, since a source may have applied it.
func (r *run) whyNot(id string, blended blend.Output) api.Drop {
	switch c := r.candidate(id); {
	case slices.ContainsFunc(r.answer.Response.Items, func(item api.Item) bool { return item.ID == id }):
		return api.Returned
	case c.verdict() != "":
		return c.verdict()
	case !c.recalled:
		return api.NotRecalled
	case c.source == nil:
		return api.OverQuota
	case slices.Contains(blended.TooAlike, id):
		return api.TooAlike
	default:
		return api.Outscored
	}
}
