package rulestore

import (
	"cmp"
	"iter"
	"slices"

	"feeder/internal/kind/rule"
)

// maxUnit is enough ops to replace every member of the largest group.
const maxUnit = 2000

// scripts yields the ops of some units, about scriptOps at a time. It splits only a unit of more than maxUnit ops.
func scripts(units iter.Seq[unit]) iter.Seq[[]op] {
	return func(yield func([]op) bool) {
		var ops []op
		for u := range units {
			for _, piece := range u.pieces() {
				if len(ops) > 0 && len(ops)+len(piece) > scriptOps {
					if !yield(ops) {
						return
					}
					ops = nil
				}
				ops = append(ops, piece...)
			}
		}
		if len(ops) > 0 {
			yield(ops)
		}
	}
}

// pieces cuts a unit that is too large for one script. Its harmless ops go first, and the others stay together if they can.
func (u unit) pieces() [][]op {
	if len(u.Ops) <= maxUnit {
		return [][]op{u.Ops}
	}
	ops := slices.SortedStableFunc(slices.Values(u.Ops), func(x, y op) int { return cmp.Compare(x.Risk, y.Risk) })
	rest := slices.IndexFunc(ops, func(o op) bool { return o.Risk != harmless })
	if rest < 0 || len(ops)-rest > maxUnit {
		return slices.Collect(slices.Chunk(ops, scriptOps))
	}
	return append(slices.Collect(slices.Chunk(ops[:rest], scriptOps)), ops[rest:])
}

// steps cuts a batch's changes into those of each script. It splits only a message of more than rule.MaxGroup, whose blocks go first.
// There is always one step, for the offset.
func steps(changes []rule.Change) [][]rule.Change {
	all := [][]rule.Change{nil}
	for message := range messages(changes) {
		if len(message) > rule.MaxGroup {
			blocks := slices.DeleteFunc(slices.Clone(message), func(c rule.Change) bool { return !c.Rule.IsTakedown() })
			others := slices.DeleteFunc(slices.Clone(message), func(c rule.Change) bool { return c.Rule.IsTakedown() })
			message = slices.Concat(blocks, others)
		}
		for piece := range slices.Chunk(message, rule.MaxGroup) {
			if len(all[len(all)-1])+len(piece) > rule.MaxGroup {
				all = append(all, nil)
			}
			all[len(all)-1] = append(all[len(all)-1], piece...)
		}
	}
	return all
}

// messages yields each run of changes that share an offset.
func messages(changes []rule.Change) iter.Seq[[]rule.Change] {
	return func(yield func([]rule.Change) bool) {
		from := 0
		for i, c := range changes {
			if i+1 < len(changes) && changes[i+1].Offset == c.Offset {
				continue
			}
			if !yield(changes[from : i+1]) {
				return
			}
			from = i + 1
		}
	}
}
