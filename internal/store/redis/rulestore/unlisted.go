package rulestore

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"feeder/internal/run/checks"
	"feeder/internal/run/packed"
)

// A snapshot that lacks a block which it has never listed may simply not cover the topic's blocks.
// So such a block is lifted only if an operator agrees, and the rest of the snapshot does not wait for that.

// A standing is what the snapshots have had to do with a block from the stream. It is the first
// field of the entry's JSON, so any change of the rule ends it. write.lua has the same form.
const (
	standingField = `{"standing":"`
	// wasListed says that a snapshot has had the block.
	wasListed = "listed"
	// wasKept says that none has, and that an operator has refused to lift it.
	wasKept = "kept"
)

func (e entry) standing() string {
	rest, found := strings.CutPrefix(e.body(), standingField)
	if !found {
		return ""
	}
	standing, _, _ := strings.Cut(rest, `"`)
	return standing
}

// isUnlisted reports whether the entry is a block that has come only from the stream.
func (e entry) isUnlisted() bool {
	return e.streamed() && e.field(offsetEnd, rankEnd) == rankTakedown && e.standing() != wasListed
}

// blocksLike reports whether two rules have the same action, target and scene, whatever their stamps.
func (e entry) blocksLike(other entry) bool {
	same := func(field string) bool { return gjson.Get(e.body(), field).Str == gjson.Get(other.body(), field).Str }
	return same("action") && same("item") && same("author") && same("scene")
}

// noteListed remembers that the snapshot has a block which came from the stream.
func (p *planner) noteListed(id string, record, old entry) {
	if old.isUnlisted() && record.blocksLike(old) {
		p.ops.add(op{Verb: note, ID: id, Entry: wasListed, Saw: old.head()}, old)
	}
}

// separateUnlisted moves the unlisted blocks out of p.lacked: to p.unlisted, unless an operator has kept them.
// The lacked members of their groups go with them, since a group is removed as one.
func (p *planner) separateUnlisted() {
	// undecided has each group with an unlisted block, and says whether any of those is not yet kept.
	undecided := map[string]bool{}
	for k := range p.lacked.All() {
		if old := k.Entry; old.isUnlisted() && old.group() != "" {
			undecided[old.group()] = undecided[old.group()] || old.standing() != wasKept
		}
	}
	var others packed.List[keyed]
	for k := range p.lacked.All() {
		old := k.Entry
		ask, grouped := undecided[old.group()]
		if !grouped && !old.isUnlisted() {
			others.Add(k)
			continue
		}
		if ask || !grouped && old.standing() != wasKept {
			p.unlisted.Add(k)
		}
		p.known--
	}
	p.lacked = others
}

// planLifts returns the plan that would remove the unlisted blocks, or nil if none is due.
// While the whole snapshot is held none is, so that approving it lifts none of them in passing.
func (p *planner) planLifts() *plan {
	var (
		lifts   bundler
		content uint64
		example string
	)
	report := Report{At: p.At, AsOf: p.AsOf, PulledAt: p.PulledAt}
	p.settleLacked(p.unlisted, false, func(removal op, old entry) {
		lifts.add(removal, old)
		report.Differences.Extra++
		report.Differences.Note("extra", removal.ID)
		content += xxh3.HashString(old.hash())
		example = cmp.Or(example, removal.ID)
	})
	if report.Differences.Extra == 0 || p.HeldID != "" {
		return nil
	}
	report.HeldID = heldID(content)
	p.Findings = append(p.Findings, checks.Finding{
		Check: "unlisted_blocks", Expected: "no block lifted that only the topic has listed", Failed: true,
		Found: fmt.Sprintf("%s that the snapshot lacks, such as %.80q (the rest is applied; approve to lift them, or reject to keep them)",
			english.Plural(int(report.Differences.Extra), "rule", ""), example),
	})
	return &plan{Report: report, Units: lifts.finish(), OnlyLifts: true}
}

// keepAll yields the units that leave the blocks of a rejected plan in force, whatever later snapshots lack.
func (p *plan) keepAll(yield func(unit) bool) {
	for u := range p.Units.All() {
		for _, o := range u.Ops {
			if !yield(unit{[]op{{Verb: note, ID: o.ID, Entry: wasKept, Saw: o.Saw}}}) {
				return
			}
		}
	}
}
