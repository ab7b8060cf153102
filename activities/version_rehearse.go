package activities

import (
	"context"

	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/source/snapshot"
	"feeder/internal/store/redis/ledger"
)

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
	defer remove() //nolint:errcheck // it is a temporary file
	src, in, c, err := s.find(ctx, opts, spool)
	if err != nil {
		return Rehearsed{}, err
	}
	live := c.Baseline()
	v, plan, err := s.newCandidate(ctx, src, in, catalog.Origin{}, live)
	if err != nil {
		return Rehearsed{}, err
	}
	if err := s.fitsThrottle(&v); err != nil {
		return Rehearsed{}, err
	}
	j := job{version: &v, source: src, plan: plan}
	r := &rehearsal{version: &v, watched: map[string]bool{}, load: checks.Load{Digests: map[string]string{}}}
	if err := s.completeProfile(ctx, live); err != nil {
		return Rehearsed{}, err
	}
	if live != nil {
		for _, probe := range live.Review.Profile.Probes {
			r.watched[probe.Key] = true
		}
	}
	sifted, err := s.siftStored(ctx, j, r.commit, sifter{payload: func(dst []byte, row record.Row) []byte {
		r.watch(row)
		return dst
	}})
	if err != nil {
		return Rehearsed{}, err
	}
	if err := src.Verify(ctx, in); err != nil {
		return Rehearsed{}, err
	}
	r.load.Tally = r.last.Tally
	account(&r.load, sifted)
	if sifted.Lists == 0 {
		r.load.Probes = r.sampled
	}
	result := Rehearsed{Summary: Summary{Input: in.Name, ReadyAt: in.ReadyAt}, Warnings: in.Warnings}
	_, result.Validated, err = s.judge(c, j, r.load, r.last.Newest, opts.AllowOlder)
	s.nameReaders(ctx, c, result.Validated.Findings)
	return result, err
}

// A rehearsal stands where a target and the ledger would. Its methods run
// on different goroutines, and touch different fields.
type rehearsal struct {
	version *catalog.Version
	watched map[string]bool
	load    checks.Load
	last    ledger.Checkpoint
	sampled []checks.Probe
}

// watch notes the digest of a row as it would be stored, if the live version has it as a probe.
func (r *rehearsal) watch(row record.Row) {
	if r.watched[row.Key] {
		r.load.Digests[row.Key] = checks.Digest(r.version.StoredSchema(), row.Values)
	}
}

func (r *rehearsal) commit(_ context.Context, p ledger.Progress) error {
	r.last = p.Checkpoint
	if r.load.FirstInvalid == "" && len(p.DeadLetters) > 0 {
		r.load.FirstInvalid = p.DeadLetters[0].String()
	}
	for _, sample := range p.Samples {
		r.sampled = append(r.sampled, sample.Probe)
	}
	return r.load.AddSamples(p.Samples, r.version.Schema)
}
