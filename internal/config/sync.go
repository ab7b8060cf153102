package config

import (
	"regexp"
	"strings"

	"feeder/internal/spec"
)

// The settings here watch over a sync. Each is on by default, and can be turned off.

// off reports whether v turns its setting off. Tools that rewrite YAML turn a bare off into false.
// It returns false for ok if v is neither a mapping nor readable text.
func (v value) off() (off, ok bool) {
	if v.n.shape == mapping {
		return false, true
	}
	text, ok := v.text()
	return strings.EqualFold(text, "off") || strings.EqualFold(text, "false"), ok
}

var runCount = regexp.MustCompile(`^([\d_]+) *runs?$`)

func (d *draft) readSilence(v value) {
	s := &d.spec.Sync
	s.SilentAfter = 0
	if off, ok := v.off(); off || !ok {
		return
	}
	after, runs := into(&s.SilentAfter), into(&s.SilentRuns)
	if v.n.shape == mapping {
		f := v.fields(nil, readers{"time": after, "runs": runs})
		if len(f) == 0 {
			v.fail("set time, runs or both, or write `silent_after: off`")
		}
		return
	}
	text, _ := v.text()
	if count := runCount.FindStringSubmatch(text); count != nil {
		runs(v.with(single(count[1])).as("runs"))
	} else if _, isDuration := parseDuration(text); isDuration && text != "0" {
		after(v.as("time"))
	} else {
		v.fail("expected a duration such as 26h, a count such as `12 runs`, or off, found %s", v.shown())
	}
}

func (d *draft) readBreaker(v value) {
	switch off, ok := v.off(); {
	case off:
		d.spec.Sync.Breaker = 0
	case ok:
		v.into(&d.spec.Sync.Breaker)
	}
}

func (d *draft) readReconcile(v value) {
	r := &d.spec.Sync.Reconcile
	switch off, ok := v.off(); {
	case off:
		*r = spec.Reconcile{}
	case ok && v.is(mapping, `off, or a mapping such as {schedule: "17 4 * * *", repair: true}`):
		v.into(r)
	}
}
