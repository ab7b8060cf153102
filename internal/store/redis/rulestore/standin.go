package rulestore

import (
	"iter"
	"strings"

	"feeder/internal/kind/rule"
)

// An id has one entry, so a block that replaces another cannot be written without lifting that one.
// While a hold or an invalid member of its group keeps it back, a stand-in blocks for it under an id of its own.
// The write script ends a stand-in with the change that brings its owner as far.

// standInPrefix starts with a space, which is dropped from the ids of a source. write.lua has the same text.
const standInPrefix = " held:"

// ownerOf returns the id that a stand-in is for, and any other id as it is.
func ownerOf(id string) string { return strings.TrimPrefix(id, standInPrefix) }

// standInFor returns the unit that writes the stand-in of a block, which is in no group.
func standInFor(block rule.Rule) unit {
	block.ID, block.Group, block.GroupSize = standInPrefix+block.ID, "", 0
	return unit{[]op{{Verb: standIn, ID: block.ID, Entry: newEntry(block, fromSnapshot)}}}
}

// standIns yields the units of the stand-ins that the plan needs, which are more if only its harmless part is to be written.
func (p *plan) standIns(onlyHarmless bool) iter.Seq[unit] {
	return func(yield func(unit) bool) {
		for block := range p.keptBack.All() {
			if !yield(standInFor(block)) {
				return
			}
		}
		if onlyHarmless {
			p.standInsOfUnits(yield)
		}
	}
}

func (p *plan) standInsOfUnits(yield func(unit) bool) {
	for u := range p.Units.All() {
		for _, o := range u.Ops {
			if o.Verb != put || o.Risk == harmless || !o.Entry.isTakedown() {
				continue
			}
			block, _ := o.Entry.rule(o.ID) // The plan has just encoded it.
			if !yield(standInFor(*block)) {
				return
			}
		}
	}
}

// surveyStandIn notes a live stand-in as a stray, unless the snapshot changes its owner or may have meant to.
func (p *planner) surveyStandIn(at part, id string, old entry) {
	owner := ownerOf(id)
	if at.invalid[owner] || at.changed[owner] >= old.stamp() || !old.before(p.horizon) {
		return
	}
	p.strays.Add(keyed{id, old})
}
