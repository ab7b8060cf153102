package rulestore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/run/checks"
	"feeder/internal/run/packed"
	"feeder/internal/run/receipt"
)

// keepTombstones is how long a tombstone stays, at the least.
const keepTombstones = 30 * 24 * time.Hour

// fewDeletes is how many rules a snapshot may mark as deleted before they count towards a mass deletion.
// Against a limit that the user has set, every one counts.
const fewDeletes = 10

// plan is what a snapshot would change. All but its purges, stand-ins and lifts is stored while it is held.
type plan struct {
	// Report counts only the records that need no op.
	Report Report
	Units  packed.List[unit]
	// OnlyLifts says that the rest of the snapshot has been applied, and that this is what it lacks of the unlisted blocks.
	OnlyLifts bool
	purges    packed.List[unit]
	// keptBack has the blocks that need a stand-in even if the plan is not held.
	keptBack packed.List[rule.Rule]
	// lifts is such a plan, to be held once this one is applied. It may be nil.
	lifts *plan
}

// planner compares a snapshot with the store in parts, so that only one part of each is unpacked at a time.
type planner struct {
	Report
	snap    ruleinput.Snapshot
	options Options
	// asOf is the key of the stated time, and horizon of the time up to which the snapshot could know of a rule.
	asOf, horizon string

	// spoiled has the groups with an invalid member.
	spoiled  map[string]bool
	nameless int64
	// content sums the hashes of the records. It names a hold, so that pulling again does not change what an operator must type.
	content uint64

	ops    bundler
	purges packed.List[unit]
	// live counts the live rules, and known those before the horizon. Of the known, the snapshot lacks some and has ended others.
	live, known, ended int64
	lacked             packed.List[keyed]
	// unlisted has the lacked rules that only an operator may remove. They are not among the known or the lacked.
	unlisted packed.List[keyed]
	// keptBack has the blocks of spoiled groups that would replace another.
	keptBack packed.List[rule.Rule]
	// strays has the stand-ins for blocks that the snapshot no longer has.
	strays packed.List[keyed]
}

// part is the store and the snapshot for some of the ids.
type part struct {
	stored map[string]entry
	// listed has the newest valid record of each id.
	listed map[string]entry
	// invalid has the ids that are left as they are.
	invalid map[string]bool
	// changed has the new stamp of each live rule that the plan writes over.
	changed map[string]string
}

// makePlan takes records in place of the snapshot's rules. It empties them, and stored.
func makePlan(snap ruleinput.Snapshot, records packed.Parts[rule.Rule], stored contents, o Options, advance func(int)) (*plan, error) {
	if snap.AsOf.After(o.Now.Add(rule.ClockSlack)) {
		return nil, fault.BadInput.Errorf("%s states the time %s, which is in the future", snap.Name, snap.AsOf.Format(time.RFC3339))
	}
	snap.PulledAt = cmp.Or(snap.PulledAt, o.Now)
	valid, invalid := int64(records.Len()), int64(snap.Invalid.Len())
	p := planner{
		snap: snap, options: o, asOf: timeKey(snap.AsOf), horizon: timeKey(cmp.Or(snap.AsOf, snap.PulledAt)),
		Report: Report{At: o.Now, AsOf: snap.AsOf.UTC(), PulledAt: snap.PulledAt.UTC(), Counts: receipt.Counts{
			Read: valid + snap.Ignored + invalid, Filtered: snap.Ignored, DeadLettered: invalid,
		}},
	}
	p.UnreadBlocks = snap.UnreadBlocks
	if p.asOf != "" && p.asOf < stored.meta["floor"] {
		p.Outdated, p.Counts.Superseded = true, valid
		p.Findings = checks.Findings{{
			Check: "as_of", Found: p.AsOf.Format(time.RFC3339) + ", older than a snapshot that has been applied, so nothing was changed",
		}}
		return &plan{Report: p.Report}, nil
	}
	p.compareAll(records, stored.parts, advance)
	p.separateUnlisted()
	asked := p.judge()
	p.settleLacked(p.lacked, asked, p.ops.add)
	p.settleLacked(p.strays, asked, p.ops.add)
	if o.Restored != nil {
		// That many would be live after the snapshot, once those that it lacks have gone.
		left := p.live + p.Differences.Missing - p.Differences.Extra
		p.Findings = append(p.Findings, o.Restored(left, snap.AsOf)...)
	}
	if len(p.Findings.Failed()) > 0 {
		p.HeldID = heldID(p.content)
	}
	lifts := p.planLifts()
	return &plan{Report: p.Report, Units: p.ops.finish(), purges: p.purges, keptBack: p.keptBack, lifts: lifts}, nil
}

func (p *planner) compareAll(records packed.Parts[rule.Rule], stored packed.Parts[keyed], advance func(int)) {
	invalid := p.setAside(stored)
	for i := range stored {
		at := part{stored: latest(stored.Take(i)), listed: map[string]entry{}, invalid: map[string]bool{}, changed: map[string]string{}}
		for id := range invalid.Take(i).All() {
			at.invalid[id] = true
		}
		p.list(at, records.Take(i))
		for _, id := range slices.Sorted(maps.Keys(at.listed)) {
			p.content += xxh3.HashString(at.listed[id].order())
			p.compare(at, id)
		}
		for id := range at.invalid {
			p.content += xxh3.HashString(id)
		}
		p.survey(at)
		advance(len(at.listed) + len(at.stored))
	}
	p.content += uint64(p.nameless)
}

// setAside finds the spoiled groups, and returns the ids of the invalid records.
func (p *planner) setAside(stored packed.Parts[keyed]) packed.Parts[string] {
	invalid := make(packed.Parts[string], len(stored))
	p.spoiled = map[string]bool{}
	for bad := range p.snap.Invalid.All() {
		if bad.ID == "" {
			p.nameless++
		} else {
			invalid.Add(bad.ID, bad.ID)
		}
		p.spoiled[bad.Group] = true
	}
	for i, ids := range invalid {
		if ids.Len() == 0 {
			continue
		}
		entries := latest(stored[i])
		for id := range ids.All() {
			p.spoiled[entries[id].group()] = true
		}
	}
	delete(p.spoiled, "")
	return invalid
}

func (p *planner) inSpoiledGroup(e entry) bool { return len(p.spoiled) > 0 && p.spoiled[e.group()] }

// list fills at.listed. Of a spoiled group it takes only the blocks that lift no other.
func (p *planner) list(at part, records packed.List[rule.Rule]) {
	for r := range records.All() {
		listed, old := newEntry(r, fromSnapshot), at.stored[r.ID]
		if (p.spoiled[r.Group] || p.inSpoiledGroup(old)) && !listed.addsBlock(old) {
			if listed.isTakedown() && p.prevails(listed, old) {
				p.keptBack.Add(r)
			}
			at.invalid[r.ID] = true
			p.Counts.DeadLettered++
			continue
		}
		if at.listed[r.ID] != "" {
			p.Counts.Superseded++
		}
		at.listed[r.ID] = max(at.listed[r.ID], listed)
	}
}

// addsBlock reports whether the entry is a block, and old is none of something else.
func (e entry) addsBlock(old entry) bool {
	return e.isTakedown() && (!old.isTakedown() || e.blocksLike(old))
}

// compare decides between a record and the entry that is stored for its id.
func (p *planner) compare(at part, id string) {
	listed, old := at.listed[id], at.stored[id]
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
	p.ops.add(op{Verb: put, ID: id, Entry: listed, Saw: old.head()}, old)
	if old.isLive() {
		at.changed[id] = listed.stamp()
	}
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
		p.ops.add(op{Verb: mark, ID: id, Entry: old[:writtenEnd].with(kindEnd, noMillis), Saw: old.head()}, old)
	}
}

// survey finds the rules that the snapshot lacks, and the old tombstones to purge.
func (p *planner) survey(at part) {
	cutoff := p.options.Now.Add(-keepTombstones)
	purgeBefore := min(timeKey(cutoff), p.horizon)
	var lacked []string
	for id, old := range at.stored {
		if old.isLive() {
			p.live++
		}
		if old.isLive() && ownerOf(id) != id {
			p.surveyStandIn(at, id, old)
			continue
		}
		known := old.isLive() && old.before(p.horizon)
		if known {
			p.known++
		}
		switch {
		case at.listed[id] != "" || old == "":
		case at.invalid[id] || p.inSpoiledGroup(old):
			p.unmark(id, old)
		case known:
			lacked = append(lacked, id)
		case !old.isLive() && old.written() < cutoff.UnixMilli() && old.before(purgeBefore):
			p.purges.Add(unit{[]op{{Verb: purge, ID: id, Saw: old.head()}}})
		}
	}
	slices.Sort(lacked)
	for _, id := range lacked {
		p.lacked.Add(keyed{id, at.stored[id]})
	}
}

// judge runs the checks, and reports whether an operator will have to agree to what is lacked.
func (p *planner) judge() (asked bool) {
	lacked, limits := int64(p.lacked.Len()), p.options.Limits
	lost := lacked
	if p.ended > fewDeletes || limits.MaxDrop != nil {
		lost += p.ended
	}
	var example string
	if first := p.snap.Invalid.First(1); len(first) > 0 {
		example = first[0].String()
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

// settleLacked hands on the removals of the lacked rules that are due, and marks the others. An operator's word stands for the second pull.
func (p *planner) settleLacked(lacked packed.List[keyed], asked bool, due func(removal op, old entry)) {
	pulled := p.snap.PulledAt.UnixMilli()
	for k := range lacked.All() {
		id, old := k.ID, k.Entry
		p.Differences.Extra++
		p.Differences.Note("extra", id)
		switch first := old.lacked(); {
		case p.asOf != "" || asked || first != 0 && pulled-first >= p.options.Spacing.Milliseconds():
			due(op{Verb: remove, ID: id, Entry: old[:writtenEnd].with(orderEnd, removed+noMillis), Saw: old.head()}, old)
		case first == 0:
			p.ops.add(op{Verb: mark, ID: id, Entry: old[:writtenEnd].with(kindEnd, digits(uint64(pulled), len(noMillis))), Saw: old.head()}, old)
			fallthrough
		default:
			p.Differences.Pending++
		}
	}
}

func heldID(content uint64) string {
	return fmt.Sprintf("%012x", xxh3.HashString(fmt.Sprint(content))>>16)
}
