package activities

import (
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	"feeder/internal/catalog"
	"feeder/internal/checks"
	"feeder/internal/ledger"
	"feeder/internal/record"
	"feeder/internal/source/snapshot"
)

// maxRehearsedKeys bounds the memory of a dry run, which has no target to find duplicates for it.
const maxRehearsedKeys = 10_000_000

// Rehearsed is what a run would find.
type Rehearsed struct {
	Summary
	Validated Validated `json:"validated"`
	Warnings  []string  `json:"warnings,omitempty"`
}

// rehearse reads and checks the whole input, and writes nothing.
func (s *session) rehearse(ctx context.Context, opts FetchOptions) (Rehearsed, error) {
	spool, remove, err := snapshot.TempSpool()
	if err != nil {
		return Rehearsed{}, err
	}
	defer remove() //nolint:errcheck // it is a temporary folder
	src, in, c, err := s.find(ctx, opts, spool)
	if err != nil {
		return Rehearsed{}, err
	}
	live := c.Newest(catalog.Live)
	v, plan, err := s.newCandidate(ctx, src, in, catalog.Origin{}, live)
	if err != nil {
		return Rehearsed{}, err
	}
	r := &rehearsal{schema: v.Schema, watched: map[string]bool{}, load: checks.Load{Digests: map[string]string{}}}
	r.keys = make([]uint64, 0, min(plan.Rows(), maxRehearsedKeys))
	if live != nil {
		for _, probe := range live.Review.Profile.Probes {
			r.watched[probe.Key] = true
		}
	}
	loop := syncLoop{source: src, plan: plan, newSink: func() sink { return r }, commit: r.commit, report: s.report}
	if loop.inspector, err = newInspector(s.pipeline, plan, &v); err != nil {
		return Rehearsed{}, err
	}
	if err := loop.run(ctx, 0, len(plan.Shards), ledger.Checkpoint{}); err != nil {
		return Rehearsed{}, err
	}
	if err := src.Verify(ctx, in); err != nil {
		return Rehearsed{}, err
	}

	result := Rehearsed{Summary: Summary{Input: in.Name, ReadyAt: in.ReadyAt}}
	if r.last.Tally.Valid > maxRehearsedKeys {
		result.Warnings = []string{"a dry run looks for duplicate keys in the first " + checks.Rows(maxRehearsedKeys) + " only"}
	}
	slices.Sort(r.keys)
	r.load.Tally, r.load.Duplicates = r.last.Tally, int64(len(r.keys)-len(slices.Compact(r.keys)))
	r.load.Rows = r.last.Tally.Valid - r.load.Duplicates
	_, result.Validated, err = s.judge(c, &v, plan, r.load, r.last.Newest, opts.AllowOlder)
	return result, err
}

// A rehearsal stands where a target and the ledger would. Add and commit run
// on different goroutines, and touch different fields.
type rehearsal struct {
	schema  record.Schema
	watched map[string]bool
	keys    []uint64
	load    checks.Load
	last    ledger.Checkpoint
}

func (r *rehearsal) Add(row record.Row) {
	if len(r.keys) < maxRehearsedKeys {
		r.keys = append(r.keys, xxh3.HashString(row.Key))
	}
	if r.watched[row.Key] {
		r.load.Digests[row.Key] = checks.Digest(r.schema, row.Values)
	}
}

func (r *rehearsal) Full() bool { return false }

func (r *rehearsal) Write(context.Context) error { return nil }

func (r *rehearsal) commit(_ context.Context, p ledger.Progress) error {
	r.last = p.Checkpoint
	if r.load.FirstInvalid == "" && len(p.DeadLetters) > 0 {
		r.load.FirstInvalid = p.DeadLetters[0].String()
	}
	for _, sample := range p.Samples {
		values, err := record.Unpack(string(sample.Packed), r.schema)
		if err != nil {
			return err
		}
		r.load.Sample = append(r.load.Sample, values)
	}
	return nil
}
