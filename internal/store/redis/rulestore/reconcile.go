package rulestore

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"iter"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/run/checks"
	"feeder/internal/run/packed"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// scriptOps keeps a reconcile's scripts short. Only a larger group makes a longer one.
const scriptOps = 250

// Options are the settings of one reconcile.
type Options struct {
	// Limits gives MaxDrop and InvalidRows.
	Limits spec.Validate
	// Spacing is the least time between two pulls that must lack a rule, where the snapshot states no time.
	Spacing time.Duration
	// Topic is the pipeline's topic of changes, if it has one.
	Topic string
	// Restored, if set, adds the checks on a store that has lost rules. It is told how many the snapshot would leave, and its time.
	Restored func(left int64, asOf time.Time) checks.Findings
	// Now defaults to the clock.
	Now time.Time
	// DryRun reports what would happen, and writes nothing.
	DryRun bool
	// BlocksOnly writes what a held snapshot would, and keeps nothing for approval.
	BlocksOnly bool
	// Fence is the lease's fencing token. One before the latest that the store has seen is fault.Superseded.
	Fence int64
	// Progress, if set, is told a count of entries read, compared and written, which only rises.
	Progress func(done int)
	// Changed, if set, is called for each rule that is written or removed.
	Changed func()
}

// Report is what a reconcile found and did.
type Report struct {
	At   time.Time `json:"at"`
	AsOf time.Time `json:"as_of,omitzero"`
	// PulledAt is when the read of the snapshot began.
	PulledAt time.Time `json:"pulled_at,omitzero"`
	// Counts has as Filtered the ignored records, and the changes that a hold keeps back.
	Counts receipt.Counts `json:"counts"`
	// UnreadBlocks counts the invalid records that may be takedowns. While there are any, the rules' age goes on rising.
	UnreadBlocks int64 `json:"unread_blocks,omitempty"`
	// Differences is the drift. Its Pending rules are among the Extra ones, and stay until a second pull lacks them.
	Differences receipt.Differences `json:"differences"`
	// Removed is how many rules went because the snapshot lacks them.
	Removed  int64           `json:"removed,omitempty"`
	Findings checks.Findings `json:"checks,omitempty"`
	// HeldID is set if the snapshot is held, or in a dry run would be.
	HeldID string `json:"held_id,omitempty"`
	// OnlyLiftsHeld says that the snapshot is applied, but for lifting blocks that no snapshot has listed.
	OnlyLiftsHeld bool `json:"only_lifts_held,omitempty"`
	// Outdated says that nothing was done, because a later snapshot has been applied.
	Outdated bool `json:"outdated,omitempty"`
}

// Reconcile makes the store match a snapshot, and spares what has changed since that was taken.
// A snapshot that fails a check is no error: it is held, and only its new blocks are written.
func (s *Store) Reconcile(ctx context.Context, snap ruleinput.Snapshot, o Options) (Report, error) {
	o.Now = cmp.Or(o.Now, time.Now()).UTC()
	r := reconciler{Store: s, changed: o.Changed, advance: counting(o.Progress)}
	if !o.DryRun {
		if _, err := r.begin(ctx, o.Fence); err != nil {
			return Report{}, err
		}
	}
	if !o.DryRun && !o.BlocksOnly {
		if err := r.run(ctx, noteTopic, r.args(o.Topic)...).Err(); err != nil {
			return Report{}, s.failed("note the topic", err)
		}
	}
	records, err := r.spread(ctx, snap)
	if err != nil {
		return Report{}, err
	}
	snap.Rules = packed.List[rule.Rule]{} // frees their memory for the stored rules
	stored, err := s.contents(ctx, len(records), r.advance)
	if err != nil {
		return Report{}, err
	}
	p, err := makePlan(snap, records, stored, o, r.advance)
	if err != nil {
		return Report{}, err
	}
	// A snapshot that is older than the one held neither replaces nor clears it.
	keepHold := !snap.AsOf.IsZero() && timeKey(snap.AsOf) < stored.meta["held_as_of"]
	if o.DryRun || p.Report.Outdated {
		return p.forecast(), nil
	}
	if err := r.execute(ctx, p.standIns(o.BlocksOnly || p.Report.HeldID != ""), &Report{}); err != nil {
		return Report{}, err
	}
	switch {
	case o.BlocksOnly:
		var report Report
		err := r.execute(ctx, p.harmlessPart, &report)
		return report, err
	case p.Report.HeldID != "":
		return r.hold(ctx, p, keepHold, stored.meta)
	}
	report, err := r.carryOut(ctx, p, keepHold || p.lifts != nil, "")
	if err != nil {
		return Report{}, err
	}
	if p.lifts != nil {
		report.OnlyLiftsHeld = true
		if report.HeldID, err = r.keep(ctx, p.lifts, report.Findings, keepHold, stored.meta); err != nil {
			return Report{}, err
		}
	}
	// Last, so that a reader which has missed a purged tombstone also finds a new reconcile to go by.
	return report, r.execute(ctx, p.purges.All(), &Report{})
}

// spread checks a snapshot's rules, and returns them in enough parts for the snapshot and for the store.
func (r *reconciler) spread(ctx context.Context, snap ruleinput.Snapshot) (packed.Parts[rule.Rule], error) {
	_, stored, err := r.readMeta(ctx, "read the state")
	if err != nil {
		return nil, err
	}
	records, done := packed.NewParts[rule.Rule](max(int(stored), snap.Rules.Len()+snap.Invalid.Len())), 0
	for one := range snap.Rules.All() {
		one, err := ruleinput.Checked(one)
		if err != nil {
			return nil, fault.BadInput.Errorf("%s: %w", snap.Name, err)
		}
		records.Add(one.ID, one)
		done++
		if done%pageEntries == 0 {
			r.advance(pageEntries)
		}
	}
	return records, nil
}

// counting returns a function that adds to a total and tells it to progress, which may be nil.
func counting(progress func(done int)) (advance func(n int)) {
	done := 0
	return func(n int) {
		done += n
		if progress != nil {
			progress(done)
		}
	}
}

// attempt identifies one try at reconciling. It is zero for the stream.
type attempt struct {
	token string
	fence int64
}

type reconciler struct {
	*Store
	attempt
	advance func(entries int)
	changed func()
}

var beginTurn = script(`
local refused = refusal(nil, ARGV[2])
if refused then return refused end
create()
redis.call('UNLINK', STAGED)
redis.call('HSET', META, 'token', ARGV[1], 'fence', ARGV[2])
return meta()`)

// begin stops every earlier attempt from writing.
func (r *reconciler) begin(ctx context.Context, fence int64) (meta, error) {
	r.attempt = attempt{token: rand.Text(), fence: fence}
	reply, err := r.run(ctx, beginTurn, r.token, r.fence).Result()
	return metaOf(reply), r.failed("begin to reconcile the rules", err)
}

// inTurn makes a script that runs only for the latest attempt. Its own arguments start at 3.
func inTurn(body string) string {
	return "local refused = refusal(ARGV[1], ARGV[2])\nif refused then return refused end\n" + body
}

func (r *reconciler) args(more ...any) []any { return append([]any{r.token, r.fence}, more...) }

var (
	noteTopic = script(inTurn(`evenWhenFull() follow(ARGV[3]) return 0`))

	raiseFloor = script(inTurn(`
evenWhenFull()
if ARGV[3] > (redis.call('HGET', META, 'floor') or '') then redis.call('HSET', META, 'floor', ARGV[3]) end
return 0`))

	finishTurn = script(inTurn(`
evenWhenFull()
local clock = redis.call('TIME')
local at = math.max(clock[1] * 1e6 + clock[2], (tonumber(redis.call('HGET', META, 'reconciled')) or 0) + 1)
if ARGV[7] == '0' then
  redis.call('HDEL', META, 'whole')
else
  redis.call('HSETNX', META, 'whole', redis.call('HGET', META, 'report') or '{"at":"1970-01-01T00:00:00Z"}')
end
redis.call('HSET', META, 'reconciled', text(at), 'report', ARGV[3], 'as_of', ARGV[4], 'approved', ARGV[5], 'approved_fence', ARGV[2])
if ARGV[6] == '0' then
  redis.call('HDEL', META, 'held', 'held_id', 'held_as_of')
  redis.call('UNLINK', HELD)
end
notify()
return 0`))
)

// carryOut applies a whole plan. The id is that of the hold which was approved, if one was.
func (r *reconciler) carryOut(ctx context.Context, p *plan, keepHold bool, id string) (Report, error) {
	report, asOf := p.Report, timeKey(p.Report.AsOf)
	report.HeldID = ""
	// First, so that an older snapshot is known for one even if this attempt gets no further.
	if err := r.run(ctx, raiseFloor, r.args(asOf)...).Err(); err != nil {
		return Report{}, r.failed("record the snapshot's time", err)
	}
	if err := r.execute(ctx, p.Units.All(), &report); err != nil {
		return Report{}, err
	}
	encoded, err := json.Marshal(report)
	if err != nil {
		return Report{}, err
	}
	args := r.args(encoded, asOf, id, keepHold, report.UnreadBlocks)
	return report, r.failed("record the reconcile", r.run(ctx, finishTurn, args...).Err())
}

func (r *reconciler) execute(ctx context.Context, units iter.Seq[unit], report *Report) error {
	for ops := range scripts(units) {
		outcomes, err := r.write(ctx, r.attempt, batchStep{}, ops)
		if err != nil {
			return err
		}
		for i, o := range ops {
			report.count(o, outcomes[i])
			if r.changed != nil && outcomes[i] == written && (o.Verb == put || o.Verb == remove || o.Verb == standIn) {
				r.changed()
			}
		}
		r.advance(len(ops))
	}
	return nil
}

func (r *Report) count(o op, outcome byte) {
	switch {
	case o.Verb == remove && (outcome == written || outcome == unchanged):
		r.Removed++
	case o.Verb != put:
	case outcome == written:
		r.Counts.Written++
	case outcome == unchanged:
		r.Counts.Unchanged++
	default:
		r.Counts.Superseded++
	}
}

// split returns the units to write now, and the report with the others accounted for.
func (p *plan) split() (iter.Seq[unit], Report) {
	report := p.Report
	if report.HeldID == "" {
		return p.Units.All(), report
	}
	for u := range p.Units.All() {
		for _, o := range u.Ops {
			if o.Verb == put && o.Risk != harmless {
				report.Counts.Filtered++
			}
		}
	}
	return p.harmlessPart, report
}

func (p *plan) harmlessPart(yield func(unit) bool) {
	for u := range p.Units.All() {
		if !yield(unit{slices.DeleteFunc(slices.Clone(u.Ops), func(o op) bool { return o.Risk != harmless })}) {
			return
		}
	}
}

// forecast is the report that the plan gives if nothing else is written meanwhile.
func (p *plan) forecast() Report {
	units, report := p.split()
	for u := range units {
		for _, o := range u.Ops {
			report.count(o, written)
		}
	}
	if p.lifts != nil {
		report.HeldID, report.OnlyLiftsHeld = p.lifts.Report.HeldID, true
	}
	return report
}
