package rulestore

import (
	"context"
	_ "embed" // for the script
	"slices"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
)

// Apply writes a batch, even when Redis is out of memory. The offset is written atomically with the last of its changes.
// The rules that result do not depend on the order of batches, or on repeats.
// The offset moves only if the batch's claim stands, and the store has every message before the batch.
func (s *Store) Apply(ctx context.Context, b rule.Batch) (rule.Applied, error) {
	b.Changes = slices.Clone(b.Changes)
	for i, c := range b.Changes {
		checked, err := ruleinput.Checked(c.Rule)
		if err != nil {
			return rule.Applied{}, fault.BadInput.Errorf("%s: %w", s.name, err)
		}
		b.Changes[i].Rule = checked
	}
	var applied rule.Applied
	all := steps(b.Changes)
	for i, changes := range all {
		outcomes, err := s.write(ctx, attempt{}, batchStep{Batch: b, step: i, steps: len(all)}, changeOps(changes))
		if err != nil {
			return rule.Applied{}, err
		}
		countOutcomes(&applied, changes, outcomes)
	}
	return applied, nil
}

func changeOps(changes []rule.Change) []op {
	ops := make([]op, len(changes))
	for i, c := range changes {
		ops[i] = op{Verb: change, ID: c.Rule.ID, Entry: newEntry(c.Rule, max(c.Offset, 0))}
	}
	return ops
}

func countOutcomes(a *rule.Applied, changes []rule.Change, outcomes string) {
	for i, c := range changes {
		switch outcomes[i] {
		case written:
			a.Written++
			if c.Rule.IsTakedown() {
				a.Takedowns = append(a.Takedowns, c.Rule.ID)
			}
		case unchanged:
			a.Unchanged++
		default:
			a.Superseded++
		}
	}
}

// op is one step of the write script.
type op struct {
	Verb, ID string
	Entry    entry
	// Saw is the head of the entry that a reconcile compared with.
	Saw string
	// Risk is set by a reconcile.
	Risk risk
}

// The verbs of write.lua.
const (
	change  = "change"
	put     = "put"
	remove  = "remove"
	mark    = "mark"
	note    = "note"
	purge   = "purge"
	standIn = "standIn"
)

// The outcomes of an op, other than being superseded.
const (
	written   = 'w'
	unchanged = 'u'
)

var (
	//go:embed write.lua
	writeLua    string
	writeScript = script(writeLua)
)

// batchStep says which of a batch's scripts one is, counting from 0.
type batchStep struct {
	rule.Batch
	step, steps int
}

// write returns an outcome for each op. It takes only the offsets from the batch.
func (s *Store) write(ctx context.Context, t attempt, b batchStep, ops []op) (string, error) {
	args := append(make([]any, 0, 8+4*len(ops)), t.token, t.fence, b.Part, b.Claim, offsetKey(b.From), offsetKey(b.Next), b.step, b.steps)
	for _, o := range ops {
		args = append(args, o.Verb, o.ID, string(o.Entry), o.Saw)
	}
	outcomes, err := s.run(ctx, writeScript, args...).Text()
	return outcomes, s.failed("write the rules", err)
}
