package fallback

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/page"
)

// Ask is a request, and what is known of its user.
type Ask struct {
	Request api.Request
	Shown   *page.Shown
	// Rules is nil where none apply.
	Rules *rule.Set
	Now   time.Time
	// Segments are the user's, if known. With none, Request.Segment is used.
	Segments []string
	// Skip is optional. It leaves out seen items, and those already on the page.
	Skip func(id string) bool
}

func (a *Ask) scene() string { return cmp.Or(a.Request.Scene, spec.DefaultScene) }

// Fill returns up to count items from the chain: segment, popular, picks, active pins and inserts, and fixed.
// It applies blocks, exclude, filters and Shown, and adds nothing to Shown. Scores never rise down the page.
//
// lists may be nil. Where they have no schema, a filter cannot be judged, and nothing passes it.
func Fill(lists *Lists, fixed []spec.FixedItem, ask Ask, count int) ([]api.Item, *api.Problem) {
	if lists == nil {
		lists = &Lists{}
	}
	if len(ask.Request.Filters) > 0 && len(lists.Schema) == 0 {
		return nil, nil
	}
	conditions, problem := ask.Request.Filters.Bind(lists.Schema)
	if problem != nil || count <= 0 {
		return nil, problem
	}
	f := filler{
		Ask: ask, lists: lists, conditions: conditions,
		items: make([]api.Item, 0, count), taken: make(map[string]bool, count+len(ask.Request.Exclude)),
		needsAuthor: lists.HasAuthors && ask.Rules != nil && ask.Rules.BlocksAuthors(ask.scene(), ask.Now),
	}
	for _, id := range ask.Request.Exclude {
		f.taken[id] = true
	}
	f.segments()
	f.list(lists.Popular, api.SourcePopular)
	f.list(lists.Picks, api.SourcePicks)
	f.promotions()
	for i := 0; i < len(fixed) && !f.full(); i++ {
		f.named(fixed[i].ID, fixed[i].Author, api.SourceFixed)
	}
	return f.items, nil
}

type filler struct {
	Ask
	lists       *Lists
	conditions  api.Conditions
	needsAuthor bool
	// items has the page's size as its capacity.
	items []api.Item
	taken map[string]bool
}

func (f *filler) full() bool { return len(f.items) == cap(f.items) }

// segments lets each of the user's lists give an item in turn.
func (f *filler) segments() {
	names := f.Segments
	if len(names) == 0 && f.Request.Segment != "" {
		names = []string{f.Request.Segment}
	}
	for place, more := 0, true; more && !f.full(); place++ {
		more = false
		for _, name := range names {
			if items := f.lists.Segments[name]; place < len(items) && !f.full() {
				f.offer(items[place], api.SourceSegment)
				more = true
			}
		}
	}
}

func (f *filler) list(items []Item, source string) {
	for i := 0; i < len(items) && !f.full(); i++ {
		f.offer(items[i], source)
	}
}

func (f *filler) promotions() {
	if f.Rules == nil || f.full() {
		return
	}
	for r := range f.Rules.Placements(f.scene(), f.Now) {
		f.named(r.Item, "", api.SourcePicks)
		if f.full() {
			return
		}
	}
}

// named offers an item that is on no list. Where the config and the features differ on its author, a block on either holds.
func (f *filler) named(id, author, source string) {
	known := f.lists.Known[id]
	if f.blocked(Item{ID: id, Author: author}) || slices.Contains(f.lists.Deleted, id) {
		return
	}
	f.offer(Item{ID: id, Author: cmp.Or(known.Author, author), Others: known.Others, Values: known.Values}, source)
}

func (f *filler) blocked(item Item) bool { return item.BlockedBy(f.Rules, f.scene(), f.Now) }

func (f *filler) offer(item Item, source string) {
	switch {
	case f.taken[item.ID], f.needsAuthor && item.Author == "", f.blocked(item):
	case !f.conditions.Match(item.Values), f.Shown != nil && f.Shown.Has(item.ID), f.Skip != nil && f.Skip(item.ID):
	default:
		score := finite(item.Score)
		if n := len(f.items); n > 0 {
			score = min(score, f.items[n-1].Score)
		}
		f.items, f.taken[item.ID] = append(f.items, api.Item{ID: item.ID, Score: score, Source: source}), true
	}
}

// Answer returns a whole answer on step pumpkin, and adds its items to ask.Shown. If that is nil,
// it is opened from the request's token. Only an empty page ends the feed: after a short one, the funnel may be back.
func Answer(lists *Lists, fixed []spec.FixedItem, signer *page.Signer, ask Ask, reason string) (*api.Response, *api.Problem) {
	if ask.Shown == nil {
		var err error
		if ask.Shown, err = signer.Open(ask.Request.Page, ask.Request.User, ask.scene()); err != nil {
			return nil, api.Invalid("page: %v", err)
		}
	}
	items, problem := Fill(lists, fixed, ask, cmp.Or(ask.Request.Count, api.DefaultCount))
	if problem != nil {
		return nil, problem
	}
	response := &api.Response{Items: items, Step: api.Pumpkin, Reasons: []string{reason}}
	if lists != nil {
		response.Versions = maps.Clone(lists.Versions)
	}
	if len(ask.Request.Filters) > 0 && (lists == nil || len(lists.Schema) == 0) {
		response.Notes = append(response.Notes, "filters: no item's attributes are known, so none can pass")
	}
	if ask.Rules != nil {
		response.RulesAge = new(max(0, ask.Now.Sub(ask.Rules.CurrentAt()).Seconds()))
	}
	for _, item := range items {
		ask.Shown.Add(item.ID)
	}
	if len(items) > 0 {
		response.NextPage = signer.Seal(ask.Shown, ask.Request.User, ask.scene())
	}
	return response, nil
}
