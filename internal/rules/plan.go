package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/checks"
	"feeder/internal/fault"
	"feeder/internal/receipt"
)

// keepTombstones is how long a tombstone stays, at the least.
const keepTombstones = 30 * 24 * time.Hour

// fewDeletes is how many rules a snapshot may mark as deleted before they count towards a mass deletion.
// Against a limit that the user has set, every one counts.
const fewDeletes = 10

// plan is what a snapshot would change. Its exported fields are stored while it is held.
type plan struct {
	// Report counts only the records that need no op.
	Report Report
	Units  []unit
	// OnlyLifts says that the rest of the snapshot has been applied, and that this is what it lacks of the unlisted blocks.
	OnlyLifts bool
	purges    []unit
	// lifts is such a plan, to be held once this one is carried out. It may be nil.
	lifts *plan
}

type planner struct {
	Report
	snap    Snapshot
	options Options
	stored  map[string]entry
	// asOf is the key of the stated time, and horizon of the time up to which the snapshot could know of a rule.
	asOf, horizon string

	// listed has the newest valid record of each id.
	listed map[string]entry
	// invalid and spoiled have the ids and the groups that are left as they are.
	invalid, spoiled map[string]bool
	nameless         int64

	ops []op
	// known counts the live rules before the horizon. Of those, the snapshot lacks some and has ended others.
	known, ended int64
	lacked       []string
	// unlisted has the lacked rules that only an operator may remove. They are not among the known or the lacked.
	unlisted []string
}

func makePlan(snap Snapshot, stored delta, o Options, advance func(int)) (*plan, error) {
	if snap.AsOf.After(o.Now.Add(clockSlack)) {
		return nil, fault.BadInput.Errorf("%s states the time %s, which is in the future", snap.Name, snap.AsOf.Format(time.RFC3339))
	}
	snap.PulledAt = cmp.Or(snap.PulledAt, o.Now)
	invalid := int64(len(snap.Invalid))
	p := planner{
		snap: snap, options: o, stored: stored.entries, asOf: timeKey(snap.AsOf), horizon: timeKey(cmp.Or(snap.AsOf, snap.PulledAt)),
		Report: Report{At: o.Now, AsOf: snap.AsOf.UTC(), PulledAt: snap.PulledAt.UTC(), Counts: receipt.Counts{
			Read: int64(len(snap.Rules)) + snap.Ignored + invalid, Filtered: snap.Ignored, DeadLettered: invalid,
		}},
	}
	if p.asOf != "" && p.asOf < stored.meta["floor"] {
		p.Outdated, p.Counts.Superseded = true, int64(len(snap.Rules))
		p.Findings = checks.Findings{{Check: "as_of", Found: p.AsOf.Format(time.RFC3339) + ", older than a snapshot that has been applied, so nothing was changed"}}
		return &plan{Report: p.Report}, nil
	}
	p.setAside()
	if err := p.list(advance); err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(p.listed))
	for _, id := range ids {
		p.compare(id, p.listed[id], p.stored[id])
	}
	purges := p.survey()
	p.separateUnlisted()
	removals := p.settleLacked(p.lacked, p.judge())
	p.ops = append(p.ops, removals...)
	if o.Restored != nil {
		p.Findings = append(p.Findings, o.Restored(p.left(), snap.AsOf)...)
	}
	if len(p.Findings.Failed()) > 0 {
		p.HeldID = p.identify(ids)
	}
	lifts := p.planLifts()
	return &plan{Report: p.Report, Units: bundle(p.ops, p.stored), purges: purges, lifts: lifts}, nil
}

// left returns how many rules would be live after the snapshot, once those that it lacks have gone.
func (p *planner) left() int64 {
	left := p.Differences.Missing - p.Differences.Extra
	for _, old := range p.stored {
		if old.isLive() {
			left++
		}
	}
	return left
}

func (p *planner) setAside() {
	p.invalid, p.spoiled = map[string]bool{}, map[string]bool{}
	for _, bad := range p.snap.Invalid {
		if bad.ID == "" {
			p.nameless++
		}
		p.invalid[bad.ID], p.spoiled[bad.Group], p.spoiled[p.stored[bad.ID].group()] = true, true, true
	}
	delete(p.spoiled, "")
}

func (p *planner) inSpoiledGroup(e entry) bool { return len(p.spoiled) > 0 && p.spoiled[e.group()] }

func (p *planner) list(advance func(int)) error {
	p.listed = make(map[string]entry, len(p.snap.Rules))
	for rules := range slices.Chunk(p.snap.Rules, pageEntries) {
		for _, r := range rules {
			r = normal(r)
			if f := check(r); f != nil {
				return fault.BadInput.Errorf("%s: rule %.80q: %s %s", p.snap.Name, r.ID, f.field, f.problem)
			}
			if p.spoiled[r.Group] || p.inSpoiledGroup(p.stored[r.ID]) {
				p.invalid[r.ID] = true
				p.Counts.DeadLettered++
				continue
			}
			if p.listed[r.ID] != "" {
				p.Counts.Superseded++
			}
			p.listed[r.ID] = max(p.listed[r.ID], newEntry(r, fromSnapshot))
		}
		advance(len(rules))
	}
	return nil
}

// compare decides between a record and the entry that is stored for its id.
func (p *planner) compare(id string, listed, old entry) {
	same := listed.hash() == old.hash() && listed.kind() == old.kind()
	if same || !p.prevails(listed, old) {
		if same {
			p.Counts.Unchanged++
		} else {
			p.Counts.Superseded++
		}
		p.noteListed(id, listed, old) // first, as it must find the head unchanged
		p.unmark(id, old)
		return
	}
	if listed.stamp() == old.stamp() && old.streamed() {
		// The offset stays, so that a repeat of that message cannot undo this, and a later message can.
		listed = listed.with(stampEnd, old.offset()+rankMended)
	}
	p.ops = append(p.ops, op{Verb: put, ID: id, Entry: listed, Saw: old.head()})
	switch d := &p.Differences; {
	case listed.isLive() && old.isLive():
		d.Stale++
		d.Note("stale", id)
	case listed.isLive():
		d.Missing++
		d.Note("missing", id)
	case old.isLive():
		d.Extra++
		d.Note("extra", id)
		if old.before(p.horizon) {
			p.ended++
		}
	}
}

func (p *planner) prevails(listed, old entry) bool {
	switch {
	case old.kind() == removed && listed.isLive():
		return true
	case listed.stamp() != old.stamp():
		return listed.stamp() > old.stamp()
	}
	// Only a snapshot taken after a change had reached us is sure to know of it.
	return !old.streamed() || p.asOf != "" && p.AsOf.UnixMilli() > old.written()
}

func (p *planner) unmark(id string, old entry) {
	if old.isLive() && old.lacked() != 0 {
		p.ops = append(p.ops, op{Verb: mark, ID: id, Entry: old[:writtenEnd].with(kindEnd, noMillis), Saw: old.head()})
	}
}

// survey finds the rules that the snapshot lacks, and returns the purges of old tombstones.
func (p *planner) survey() (purges []unit) {
	cutoff := p.options.Now.Add(-keepTombstones)
	purgeBefore := min(timeKey(cutoff), p.horizon)
	for id, old := range p.stored {
		known := old.isLive() && old.before(p.horizon)
		if known {
			p.known++
		}
		switch {
		case p.listed[id] != "" || old == "":
		case p.invalid[id] || p.inSpoiledGroup(old):
			p.unmark(id, old)
		case known:
			p.lacked = append(p.lacked, id)
		case !old.isLive() && old.written() < cutoff.UnixMilli() && old.before(purgeBefore):
			purges = append(purges, unit{Ops: []op{{Verb: purge, ID: id, Saw: old.head()}}})
		}
	}
	slices.Sort(p.lacked)
	return purges
}

// judge runs the checks, and reports whether an operator will have to agree to what is lacked.
func (p *planner) judge() (asked bool) {
	lacked, limits := int64(len(p.lacked)), p.options.Limits
	lost := lacked
	if p.ended > fewDeletes || limits.MaxDrop != nil {
		lost += p.ended
	}
	var example string
	if len(p.snap.Invalid) > 0 {
		example = p.snap.Invalid[0].String()
	}
	drop := checks.Drop(p.known, p.known-lost, limits.MaxDrop)
	p.Findings = checks.Findings{drop, checks.Part("invalid_rows", p.Counts.DeadLettered, p.Counts.Read, &limits.InvalidRows, example)}
	if p.nameless == 0 || lacked == 0 {
		return drop.Failed
	}
	// Any rule that seems to be lacked could be one of those records.
	p.Findings = append(p.Findings, checks.Finding{
		Check: "unreadable_ids", Expected: "none while rules are lacked", Failed: true,
		Found: fmt.Sprintf("%s without an id, and %d of the live rules lacked", checks.Rows(p.nameless), lacked),
	})
	return true
}

// settleLacked returns the removals of the lacked rules that are due, and marks the others. An operator's word stands for the second pull.
func (p *planner) settleLacked(ids []string, asked bool) (removals []op) {
	pulled := p.snap.PulledAt.UnixMilli()
	for _, id := range ids {
		old := p.stored[id]
		p.Differences.Extra++
		p.Differences.Note("extra", id)
		switch first := old.lacked(); {
		case p.asOf != "" || asked || first != 0 && pulled-first >= p.options.Spacing.Milliseconds():
			removals = append(removals, op{Verb: remove, ID: id, Entry: old[:writtenEnd].with(orderEnd, removed+noMillis), Saw: old.head()})
		case first == 0:
			p.ops = append(p.ops, op{Verb: mark, ID: id, Entry: old[:writtenEnd].with(kindEnd, digits(uint64(pulled), len(noMillis))), Saw: old.head()})
			fallthrough
		default:
			p.Differences.Pending++
		}
	}
	return removals
}

// identify names a snapshot by its content, so that pulling it again does not change what an operator must type.
func (p *planner) identify(ids []string) string {
	hash := xxh3.New()
	for _, id := range ids {
		_, _ = hash.WriteString(p.listed[id].order())
	}
	_, _ = fmt.Fprintf(hash, "%d %q", p.nameless, slices.Sorted(maps.Keys(p.invalid)))
	return heldID(hash)
}

func heldID(content *xxh3.Hasher) string { return fmt.Sprintf("%012x", content.Sum64()>>16) }
