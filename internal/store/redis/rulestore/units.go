package rulestore

import (
	"cmp"

	"feeder/internal/run/packed"
)

// unit is the ops that must be in one script.
type unit struct{ Ops []op }

// risk orders a reconcile's writes, so that a block which moves to another id is never absent in between.
type risk int

const (
	// harmless ops can only block more. They are written even while the snapshot is held.
	harmless risk = iota
	adding
	lifting
)

func riskOf(o op, old entry) risk {
	switch {
	case o.Verb == note, o.Verb == mark && o.Entry.lacked() == 0:
		return harmless
	case old.isTakedown() || !o.Entry.isLive():
		return lifting
	case o.Entry.isTakedown():
		return harmless
	}
	return adding
}

// bundler makes one unit of each group's ops, and of each other op. A rule that moves between two groups joins them.
type bundler struct {
	byRisk  [lifting + 1]packed.List[unit]
	members packed.List[groupedOp]
	// joined leads from a group towards the one that stands for it.
	joined map[string]string
}

type groupedOp struct {
	Op    op
	Group string
}

// add takes an op, and the entry that is stored for its id.
func (b *bundler) add(o op, old entry) {
	o.Risk = riskOf(o, old)
	var from, to string
	if o.Verb != mark && o.Verb != note {
		from, to = b.root(old.group()), b.root(o.Entry.group())
	}
	group := cmp.Or(to, from)
	if group == "" {
		b.byRisk[o.Risk].Add(unit{[]op{o}})
		return
	}
	if from != "" && from != group {
		if b.joined == nil {
			b.joined = map[string]string{}
		}
		b.joined[from] = group
	}
	b.members.Add(groupedOp{o, group})
}

func (b *bundler) root(group string) string {
	top := group
	for b.joined[top] != "" {
		top = b.joined[top]
	}
	for group != top {
		next := b.joined[group]
		b.joined[group], group = top, next
	}
	return top
}

// finish returns the units, each with the highest risk of its ops, and in the order of that.
func (b *bundler) finish() (units packed.List[unit]) {
	parts := packed.NewParts[groupedOp](b.members.Len())
	for member := range b.members.All() {
		member.Group = b.root(member.Group)
		parts.Add(member.Group, member)
	}
	b.members = packed.List[groupedOp]{}
	for i := range parts {
		b.addGroups(parts.Take(i))
	}
	for _, list := range b.byRisk {
		units.Extend(list)
	}
	return units
}

func (b *bundler) addGroups(members packed.List[groupedOp]) {
	var groups []string
	ops, risks := map[string][]op{}, map[string]risk{}
	for member := range members.All() {
		if ops[member.Group] == nil {
			groups = append(groups, member.Group)
		}
		ops[member.Group] = append(ops[member.Group], member.Op)
		risks[member.Group] = max(risks[member.Group], member.Op.Risk)
	}
	for _, group := range groups {
		b.byRisk[risks[group]].Add(unit{ops[group]})
	}
}
