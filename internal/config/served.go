package config

import (
	"slices"
	"time"

	"feeder/internal/record"
)

// checkServed holds the columns that events feed against each other and against the baseline's settings.
func (d *draft) checkServed(pipeline found) {
	e := d.events
	if e == nil || e.keys == nil {
		return
	}
	f, s := e.keys, &e.Serves
	if !f.mentions("sum") && !f.mentions("latest") && !f.mentions("recent") {
		e.at.fail("say what the events feed, as in `sum: [clicks]`, `latest: [last_genre]` or `recent: {seen: movie_id}`")
		return
	}
	roles := []role{{"key", d.spec.Key, pipeline["key"]}, {"sum", s.Sum, f["sum"]}, {"latest", s.Latest, f["latest"]}}
	var recent []string
	for _, m := range f.columns("recent") {
		roles, recent = append(roles, role{"recent", []string{m.column}, m.at}), append(recent, m.column)
	}
	apart(roles...)

	// A role that a mistake or an unset variable hides could be that of any column.
	if !f.hides("sum", s.Sum != nil) && !f.hides("latest", s.Latest != nil) && !e.recentHidden && !f.misspelt("recent") {
		e.checkFields(d.spec.Key, recent)
		e.checkExpire(recent)
		onlyAmong(f.columns("columns"), slices.Concat(s.Sum, s.Latest, recent), "sum, latest or recent")
	}
	d.checkServedTypes(recent)
	if f.mentions("sum") {
		d.warnOfSums()
		if f.has("id") && f.has("batch") {
			f["batch"].fail("id tells events apart already: keep one of the two")
		}
		return
	}
	s.Bucket = 0
	for _, key := range f.among("bucket", "horizon", "batch") {
		f[key].fail("needs a sum, as in `sum: [clicks]`")
	}
	if s.Compensate {
		f["late"].fail("compensate needs a sum, as in `sum: [clicks]`")
	}
}

func onlyAmong(mentions []mention, columns []string, where string) {
	for _, m := range mentions {
		if !slices.Contains(columns, m.column) {
			m.at.fail("column %s is not in %s (%s)", quote(m.column), where, addOrMend(m.column, columns))
		}
	}
}

func (e *events) checkFields(key, recent []string) {
	ours := slices.Concat(key, e.Serves.Sum, e.Serves.Latest)
	for _, m := range e.keys.columns("fields") {
		switch theirs := e.Mapping.Fields[m.column]; {
		case key == nil || slices.Contains(ours, m.column):
		case slices.Contains(ours, theirs):
			m.at.fail("%s", oursFirst(theirs, m.column))
		case slices.Contains(recent, m.column):
			m.at.fail("a recent column names its field itself, with `from`")
		case slices.Contains(slices.Concat([]string{"time", "arrival", "id", e.Time, e.Arrival}, e.ID), m.column):
			m.at.fail("time, arrival and id name the event's own fields: write the path there")
		default:
			onlyAmong([]mention{m}, ours, "key, sum or latest")
		}
	}
}

func oursFirst(ours, theirs string) string {
	return "the name in Feeder comes first: write " + quote(ours) + ": " + quote(theirs)
}

func (e *events) checkExpire(recent []string) {
	s := &e.Serves
	for _, m := range e.keys.columns("expire") {
		if slices.Contains(s.Sum, m.column) {
			m.at.fail("a sum does not expire: its increments stay until a baseline holds them")
		} else {
			onlyAmong([]mention{m}, slices.Concat(s.Latest, recent), "latest or recent")
		}
	}
	if e.expireLatest == 0 {
		return
	}
	if s.Latest == nil {
		e.keys["expire"].fail("one duration applies to the latest columns, and there are none: name a recent column, as in `expire: {seen: 30d}`")
	}
	s.Expire = map[string]time.Duration{}
	for _, column := range s.Latest {
		s.Expire[column] = e.expireLatest
	}
}

// checkServedTypes holds the types declared for the events, and those for the baseline, against each column's job.
func (d *draft) checkServedTypes(recent []string) {
	s := d.events.Serves
	fits := func(m mention, declared record.Type) bool {
		switch {
		case declared == record.Unknown:
		case slices.Contains(s.Sum, m.column) && declared != record.Int64 && declared != record.Float:
			m.at.fail("a sum column is int64 or float, not %s", declared)
		case slices.Contains(recent, m.column) && declared == declared.Elem():
			m.at.fail("a recent column is a list (%s)", didYouMean(record.ListOf(declared).String()))
		default:
			return true
		}
		return false
	}
	baseline := map[string]record.Type{}
	for _, m := range d.mentions {
		if declared := d.spec.Columns[m.column]; (m.at.parentKey == "columns" || m.at.key == "vector") && fits(m, declared) {
			baseline[m.column] = declared
		}
	}
	for _, m := range d.events.keys.columns("columns") {
		declared := s.Types[m.column]
		if other, both := baseline[m.column]; fits(m, declared) && both && other != declared {
			m.at.fail("is %s, but the baseline's column is %s", declared, other)
		}
	}
}

func (d *draft) warnOfSums() {
	e := d.events
	sum, ok := e.keys["sum"]
	if !ok {
		return
	}
	if e.origin == "kafka" && !e.keys.has("id") && !e.keys.has("batch") {
		sum.warn("an event that its producer sends again counts twice: name the field that tells events apart, as in `id: event_id`")
	}
	for _, column := range e.Serves.Sum {
		if d.spec.Select != nil && !slices.Contains(d.spec.Select, column) {
			sum.warn("column %s is not in select, so it is served without the baseline's value (%s)",
				quote(column), addOrMend(column, d.spec.Select))
		}
	}
	if column, ok := d.keys.under("covers")["column"]; ok {
		column.warn("a sum needs to know exactly where the baseline ends, and a column's newest value does not tell: " +
			"runs fail unless a _MANIFEST.json states covers_until (or take the time from a partition's name)")
	}
}
