package funnel

import (
	"math"
	"slices"
	"strings"

	"feeder/internal/kind/filter"
	"feeder/internal/kind/lists"
	"feeder/internal/kind/vectors"
	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/data"
	"feeder/serving/recall"
)

// maxPushed is how many ids a search is asked to leave out. More are dropped afterwards.
const maxPushed = 1000

const notNeeded = "not needed"

// fetch is a source's part in one request.
type fetch struct {
	*source
	ask    recall.Ask
	report api.SourceReport
	// failed says that it gave nothing for a fault, and due that it is to be asked in the next round.
	failed, due bool
	// cut says that it has more than it can be made to give.
	cut bool
	// want is how many survivors it is to give, and depth how many candidates that should take,
	// besides those that the request rules out by id.
	want, depth int

	hits []*candidate
	// reached is how many of hits have been through the filters.
	reached int
}

func (f *fetch) asking() bool { return f.report.Skipped == "" }

func (f *fetch) lossFor(filtered bool) *loss {
	if filtered {
		return &f.filteredLoss
	}
	return &f.loss
}

// learn feeds the source's drop rate. What the request rules out by id is allowed for exactly, and is no part of it.
func (f *fetch) learn(filtered bool) {
	var dropped, of int
	for _, c := range f.hits[:f.reached] {
		if verdict := c.verdict(); !foreseen(verdict) {
			of++
			if verdict != "" {
				dropped++
			}
		}
	}
	f.lossFor(filtered).observe(dropped, of)
}

func foreseen(d api.Drop) bool { return d == api.Shown || d == api.Seen || d == api.Excluded }

// plan decides what each source is asked.
func (r *run) plan() {
	r.fetches = make([]fetch, len(r.scene.sources))
	quotas := 0
	for i, s := range r.scene.sources {
		f := &r.fetches[i]
		f.source, f.report = s, api.SourceReport{Source: s.Pipeline, Quota: s.Quota}
		if s.standIn {
			f.report.Skipped = notNeeded
			continue
		}
		r.prepare(f)
		if f.asking() {
			quotas += r.quota(f)
		}
	}
	r.checkSpaces()
	if quotas == 0 {
		quotas = r.quota(&r.fetches[0])
	}
	for i := range r.fetches {
		r.size(&r.fetches[i], max(1, float64(r.Request.Count)/float64(quotas)))
	}
	r.pool = pool{byID: make(map[string]*candidate, quotas+quotas/4), sources: len(r.fetches)}
	r.takeRules()
}

func (r *run) quota(f *fetch) int {
	if r.light {
		return max(1, f.Quota/lighter)
	}
	return f.Quota
}

func (r *run) size(f *fetch, scale float64) {
	f.want = int(math.Ceil(scale * float64(r.quota(f))))
	f.depth, f.due = needed(f.want, f.lossFor(len(r.Request.Filters) > 0).rate()), true
}

// prepare makes a source's question, or says why it has none.
func (r *run) prepare(f *fetch) {
	p := r.pins[f.Pipeline]
	switch {
	case f.Kind == spec.Tags && len(r.user.tags) == 0:
		f.report.Skipped = "the user has no tags"
	case f.Kind == spec.Vectors && r.user.vector == nil:
		f.report.Skipped = "the user has no vector"
	case f.Kind != spec.Lists && r.forced == api.Partial:
		f.report.Skipped = forcedReason
	case p.err != nil:
		r.lose(f, data.Trouble(p.err))
	case f.Kind == spec.Lists:
		f.ask = recall.Ask{Version: p.Ref}
		f.ask.Lists, f.ask.OnlyNamed = r.listsOf(f, p.Version)
	case f.Kind == spec.Tags:
		f.ask = recall.Ask{Version: p.Ref, Query: r.query(p.Version)}
		f.ask.Query.Tags, f.ask.Query.OrderBy = r.user.tags, f.OrderBy
	default:
		if err := r.userQuery(0).Fits(p.Catalog); err != nil {
			f.report.Skipped = err.Error()
			return
		}
		f.ask = recall.Ask{Version: p.Ref, Query: r.query(p.Version)}
		f.ask.Query.Vector, f.ask.Query.Space = r.user.vector, r.user.version.Catalog.Vector.Space
	}
}

func (r *run) userQuery(limit int) vectors.Query {
	return vectors.Query{Vector: r.user.vector, Space: r.user.version.Catalog.Vector.Space, Limit: limit}
}

// lose gives up a source for a fault.
func (r *run) lose(f *fetch, trouble string) {
	f.failed, f.report.Skipped = true, trouble
	r.degrade(api.Partial, f.Pipeline+": "+trouble)
}

// checkSpaces says so if no index fits the user's vector. While one does, the others are a model change under way.
func (r *run) checkSpaces() {
	if r.user.vector == nil || r.forced == api.Partial {
		return
	}
	if slices.ContainsFunc(r.fetches, func(f fetch) bool { return f.Kind == spec.Vectors && f.asking() }) {
		return
	}
	for _, f := range r.fetches {
		if f.Kind == spec.Vectors && !f.failed {
			r.degrade(api.Partial, f.Pipeline+": "+f.report.Skipped)
		}
	}
}

// query pushes into a search the ids to leave out, and the filters on columns that it has in the same type.
func (r *run) query(v *data.Version) data.Query {
	q := data.Query{Exclude: slices.Concat(r.Request.Exclude, r.user.seen)}
	q.Exclude = q.Exclude[:min(len(q.Exclude), maxPushed)]
	for _, c := range r.filters.live {
		if i, schema := v.Schema.Index(c.Column), r.filters.schema; i >= 0 && v.Schema[i].Type == schema[schema.Index(c.Column)].Type {
			q.Where = append(q.Where, c.Condition)
		}
	}
	return q
}

// listsOf names the lists to read. A filter on the column that they are grouped by chooses them.
func (r *run) listsOf(f *fetch, v *data.Version) (names []string, byFilter bool) {
	key := v.Outline().Key
	if len(key) == 1 {
		return nil, false
	}
	for _, c := range r.filters.live {
		if len(key) == 2 && c.Column == key[0] && c.Op == filter.In && len(c.Values) > 0 && len(c.Values) <= maxLists {
			return listsMeeting(c, lists.Names(v.Catalog))
		}
	}
	return r.lists(f.By), false
}

// listsMeeting names the lists of a condition's values, and those of the known ones whose name, such as a|b, lists a value.
// Where there are names like that, lists that are not known may meet the condition too.
func listsMeeting(c api.Condition, known []string) (names []string, complete bool) {
	names, complete = data.Texts(record.ListValue(c.Values[0].Type(), c.Values)), true
	for _, name := range known {
		if c.Values[0].Type() != record.String || !strings.ContainsAny(name, filter.ListMarks) {
			continue
		}
		complete = false
		if c.Holds(record.StringValue(name)) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, complete
}
