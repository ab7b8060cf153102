package config

import (
	"maps"
	"slices"
	"strconv"

	"feeder/internal/record"
	"feeder/internal/spec"
)

func (d *draft) readChanges(v value) {
	if v.n.shape != nothing && !v.is(mapping, "a mapping such as {kafka: cms-changes}") {
		return
	}
	own := d.topicReaders(&d.spec.Rules.Topic)
	maps.Copy(own, mappingReaders(&d.spec.Rules.Changes))
	v.fields(nil, own)
}

func (d *draft) checkRules(f found) {
	r := &d.spec.Rules
	r.Snapshot = withDefaults(r.Snapshot, d.mapping)
	if f.has("changes") {
		r.Changes = withDefaults(r.Changes, d.mapping)
	}
}

// withDefaults gives own what defaults has for the fields that it leaves out.
func withDefaults(own, defaults spec.Mapping) spec.Mapping {
	return spec.Mapping{
		Fields: overlay(defaults.Fields, own.Fields),
		Values: overlay(defaults.Values, own.Values),
		Epoch:  overlay(defaults.Epoch, own.Epoch),
	}
}

func overlay[T any](under, over map[string]T) map[string]T {
	if under == nil {
		return over
	}
	both := maps.Clone(under)
	maps.Copy(both, over)
	return both
}

// mappingReaders reads the keys that translate another system's records into rules.
func mappingReaders(m *spec.Mapping) readers {
	return readers{
		"fields": func(v value) { m.Fields = byRuleField[string](v) },
		"values": func(v value) { m.Values = byRuleField[map[string]string](v) },
		"epoch":  func(v value) { m.Epoch = v.ruleEpochUnits() },
	}
}

// ruleEpochUnits reads the unit of the epoch numbers in each of a rule's times.
func (v value) ruleEpochUnits() (units map[string]record.EpochUnit) {
	times := []string{"updated_at", "starts_at", "ends_at"}
	v.into(&units)
	for _, m := range v.got.columns {
		if !slices.Contains(times, m.column) {
			v.failAt(m.at.at, "a rule has no time %s (%s)", quote(m.column), suggest(m.column, times))
		}
	}
	return units
}

// byRuleField reads a mapping from the fields of a rule to settings.
func byRuleField[T any](v value) map[string]T {
	var settings map[string]T
	fields := spec.RuleFields()
	for _, child := range v.entries("a mapping such as " + v.desc.Example) {
		switch {
		case slices.Contains(fields, child.key):
			if settings == nil {
				settings = map[string]T{}
			}
			var setting T
			child.into(&setting)
			settings[child.key] = setting
		case v.key == "fields" && slices.Contains(fields, child.n.text):
			child.fail("%s", oursFirst(child.n.text, child.key))
		default:
			v.failAt(child.at, "a rule has no field %s (%s)", quote(child.key), suggest(child.key, fields))
		}
	}
	return settings
}

// meanings reads what each of another system's values means for the field that v is named for.
func (v value) meanings() (map[string]string, bool) {
	meanings := map[string]string{}
	for _, child := range v.entries("a mapping from their values to Feeder's, such as {OFFLINE: block}") {
		actions := spec.RuleActions()
		theirsLast := child.n.shape == scalar && closest(child.n.text, actions) == "" && !reference.MatchString(child.n.text)
		switch {
		case v.key == "deleted":
			yes, _ := child.boolean()
			meanings[child.key] = strconv.FormatBool(yes)
		case v.key != "action":
			meanings[child.key], _ = child.expand()
		case slices.Contains(actions, child.key) && theirsLast:
			child.fail("their value comes first: write %s: %s", child.shown(), quote(child.key))
		default:
			meanings[child.key], _ = child.oneOf(actions...)
		}
	}
	if v.isEmpty() {
		v.fail("say what their values mean, as in {OFFLINE: block}")
	}
	return meanings, true
}
