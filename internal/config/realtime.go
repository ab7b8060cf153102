package config

import (
	"cmp"
	"time"

	"feeder/internal/config/keys"
	"feeder/internal/spec"
)

// events is a pipeline's realtime section while it is read.
type events struct {
	*spec.Realtime
	// at is the section, and keys is nil unless that is a mapping.
	at   value
	keys found
	// origin is kafka or file, or empty if the source does not name exactly one.
	origin string
	// recentHidden says that a mistake or an unset variable may hide a recent column.
	recentHidden bool
	// expireLatest is the one duration for all latest columns.
	expireLatest time.Duration
}

func (d *draft) readRealtime(v value) {
	r := &d.spec.Realtime
	e := &events{Realtime: r, at: v}
	d.events = e
	e.keys = v.fields(r, readers{"source": d.readEventSource, "recent": e.readRecent, "expire": e.readExpire})
	e.checkOrigin()
}

func (d *draft) readEventSource(v value) {
	if v.n.shape != nothing && !v.is(mapping, "a mapping such as {kafka: user-events} or {file: lake/events/t=*}") {
		return
	}
	e, s := d.events, &d.events.Source
	own, refused := d.topicReaders(&e.Topic), refusals{}
	hasTopic, hasFile := v.n.index("kafka") >= 0, v.n.index("file") >= 0
	switch {
	case hasTopic && !hasFile:
		e.origin = "kafka"
		for _, k := range keys.Group("file") {
			refused[k.Name] = "applies only to file sources, not to kafka"
		}
		delete(refused, "connection")
	case hasFile && !hasTopic:
		e.origin, s.Root = "file", v.r.dir
		refused["kafka"] = "applies only to kafka sources, not to file"
		refused["envelope"] = refused["kafka"]
	}
	if hasFile {
		own["connection"] = into(&s.Connection)
	}
	f := v.mapping(s, own, refused)
	if !hasFile {
		s.Marker = ""
	}
	switch {
	case e.origin == "file":
		checkFile(*s, f)
		if s.File != "" && !hasWildcard(*s) {
			f["file"].fail("needs a wildcard that matches the partitions, as in `file: lake/events/t=*`")
		}
	case hasTopic && hasFile:
		v.fail("set kafka or file, not both")
	case !hasTopic && !f.misspelt("kafka") && !f.misspelt("file") && v.n.index("database") < 0 && v.n.index("http") < 0:
		v.fail("say where the events are, as in `kafka: user-events` or `file: lake/events/t=*`")
	}
}

// checkOrigin refuses the keys that only the other kind of source has.
func (e *events) checkOrigin() {
	switch f := e.keys; {
	case e.origin == "kafka" && f.has("schedule"):
		f["schedule"].fail("applies only to file sources: a topic is read all the time")
	case e.origin == "file" && f.has("on_gap"):
		f["on_gap"].fail("applies only to kafka sources: a missing partition is read if it turns up")
	case e.origin == "file" && !f.has("schedule"):
		e.Schedule.Cron = spec.DefaultRealtimeCron
	}
}

func (e *events) readRecent(v value) {
	e.recentHidden = !v.r.sound(func() {
		var lists map[string]spec.Recent
		v.into(&lists)
		if v.isEmpty() {
			v.fail("name a column, as in `recent: %s`", v.desc.Example)
		}
		for _, m := range v.got.columns {
			list := lists[m.column]
			list.Name, list.From = m.column, cmp.Or(list.From, m.column)
			e.Serves.Recent = append(e.Serves.Recent, list)
		}
	})
}

func (v value) recent() (r spec.Recent, _ bool) {
	switch {
	case v.n.shape != scalar:
		v.mapping(&r, nil, nil)
	case !v.n.quoted && isDecimal(v.n.text):
		v.fail("expected a field's name: for the length, write {max: %s}", v.n.text)
	default:
		v.fields(&r, nil)
	}
	return r, true
}

func (e *events) readExpire(v value) {
	if v.n.shape == mapping {
		v.into(&e.Serves.Expire)
		return
	}
	e.expireLatest, _ = v.duration()
}

func (v value) bucket() (time.Duration, bool) {
	d, ok := v.duration()
	if ok && (d%time.Second != 0 || 24*time.Hour%d != 0) {
		v.fail("must be whole seconds that divide a day, such as 30s, 5m or 1h, so that midnight is on a bucket's edge")
		return 0, false
	}
	return d, ok
}
