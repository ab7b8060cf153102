// Package ruleinput reads rules from another system's records: those of a message, and those of a whole snapshot.
package ruleinput

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// The actions that a record may have and a rule may not.
const (
	deleteAction rule.Action = "delete"
	ignoreAction rule.Action = "ignore"
)

// Decoder turns another system's records into rules. It is safe for concurrent use.
type Decoder struct {
	mapping spec.Mapping
	zone    *time.Location
	// columns says, by field, what a snapshot's numbers have shown of their unit.
	columns map[string]record.Epoch
}

// NewDecoder returns a decoder that reads times without a zone in zone, where nil is UTC.
func NewDecoder(mapping spec.Mapping, zone *time.Location) *Decoder {
	return &Decoder{mapping: mapping, zone: zone}
}

// Decode returns the rules in all the records of one message, and how many records
// are no rules. If any is invalid, or a group cannot be written at once, it returns a fault.BadInput, and only the takedowns.
func (d *Decoder) Decode(records []gjson.Result, env rule.Envelope, now time.Time) (rules []rule.Rule, ignored int, err error) {
	for i, item := range records {
		r, flaw := d.decode(item, env, now)
		switch {
		case flaw != nil && err != nil:
		case flaw != nil && len(records) > 1:
			err = fault.BadInput.Errorf("record %d of %d: %s", i+1, len(records), d.explain(r.ID, flaw))
		case flaw != nil:
			err = fault.BadInput.Errorf("%s", d.explain(r.ID, flaw))
		case r.Action == ignoreAction:
			ignored++
		default:
			rules = append(rules, r)
		}
	}
	if err == nil && len(rules) > rule.MaxGroup && slices.ContainsFunc(rules, rule.Rule.Waits) {
		err = fault.BadInput.Errorf("the message has %d rules, and one with a group may have at most %d; send each group in a message of its own",
			len(rules), rule.MaxGroup)
	}
	if err != nil {
		return slices.DeleteFunc(rules, func(r rule.Rule) bool { return !r.IsTakedown() }), 0, err
	}
	return rules, ignored, nil
}

// byCommit is the version of a delete that is dated by the database's commit. That clock is not
// the rows' own: a row that is inserted again after the delete often has an earlier updated_at.
const byCommit = math.MinInt64

// decode returns, with a flaw, the id, the group and the action as far as they can be read.
func (d *Decoder) decode(item gjson.Result, env rule.Envelope, now time.Time) (rule.Rule, *flaw) {
	if !item.IsObject() {
		return rule.Rule{}, &flaw{problem: "the record is not a JSON object"}
	}
	f := newFields(d, item)
	doubts := f.spell(env.Columns)
	r := rule.Rule{Action: rule.Action(strings.ReplaceAll(strings.ToLower(f.lenient().text("action")), "-", "_"))}
	if r.Action == ignoreAction {
		return r, nil
	}
	r.ID = f.text("id")
	r.Deleted = env.Deleted || r.Action == deleteAction || f.value("deleted", record.Bool).Bool()
	r.Version = f.value("version", record.Int64).Int()
	if env.Deleted && !env.Time.IsZero() {
		// The row of a delete may have only its key, and filler in the other columns.
		if r.UpdatedAt = f.lenient().time("updated_at"); r.UpdatedAt.IsZero() {
			r.UpdatedAt, r.Version = env.Time, byCommit
		}
	} else {
		r.UpdatedAt = f.time("updated_at")
	}
	if r.UpdatedAt.After(now.Add(rule.ClockSlack)) {
		f.fail("updated_at", r.UpdatedAt.UTC().Format(time.RFC3339)+" is more than 5 minutes in the future; "+
			"check the source's clock and time zone")
	}
	if !r.Deleted {
		f.readAction(&r)
		f.readScope(&r)
	}
	r = normal(r)
	if flaw := cmp.Or(f.doubt(doubts, r), f.flaw, check(r)); flaw != nil {
		return rule.Rule{ID: r.ID, Group: f.lenient().text("group"), Action: r.Action, Deleted: r.Deleted}, flaw
	}
	return r, nil
}

// readAction reads only the fields that the action uses, as others may share their columns.
func (f *fields) readAction(r *rule.Rule) {
	if !known(r.Action) {
		if text := f.text("action"); text != "" {
			f.fail("action", fmt.Sprintf("%.80q is not one of %s; say what it means under `values.action`",
				text, strings.Join(spec.RuleActions(), ", ")))
		}
		return
	}
	if r.Action != rule.BlockAuthor {
		r.Item = f.text("item")
	} else if r.Author = f.text("author"); r.Author == "" {
		r.Author = f.text("item")
	}
	if r.Action == rule.Pin || r.Action == rule.Insert {
		r.Position = int(f.value("position", record.Int64).Int())
	}
	if r.Action == rule.Boost {
		boost := f.value("boost", record.Float)
		r.Boost = boost.Float()
		if boost.IsNull() {
			f.fail("boost", isMissing)
		}
	}
}

func (f *fields) readScope(r *rule.Rule) {
	r.Scene = f.text("scene")
	f.readPeriod(r)
	// 9999-12-31 stands for never, and a zone can push it into the next year.
	if r.EndsAt.Year() > lastYear {
		r.EndsAt = time.Time{}
	}
	if r.Group = f.text("group"); r.Group != "" {
		r.GroupSize = int(f.value("group_size", record.Int64).Int())
	}
}

func (d *Decoder) explain(id string, f *flaw) string {
	text := f.problem
	switch path := d.mapping.Path(f.field); {
	case path != f.field:
		text = fmt.Sprintf("%s (from %q) %s", f.field, path, text)
	case text == isMissing:
		text = fmt.Sprintf("%[1]s is missing; if the source has another name for it, set `fields.%[1]s`", f.field)
	case f.field != "":
		text = f.field + " " + text
	}
	if id == "" {
		return text
	}
	return fmt.Sprintf("rule %.80q: %s", id, text)
}

// mayBeBlock reports whether an invalid record could be a takedown, going by what decode could read of it.
func mayBeBlock(r rule.Rule) bool { return !r.Deleted && (r.IsTakedown() || !known(r.Action)) }
