package versions

import (
	"context"

	"feeder/activities/step"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/source/snapshot"
	"feeder/internal/store/redis/ledger"
)

// dryRun reads and checks the whole input, and writes nothing.
func dryRun(ctx context.Context, a *step.Attempt, opts FetchOptions) (step.DryRun, error) {
	spool, remove, err := snapshot.TempSpool()
	if err != nil {
		return step.DryRun{}, err
	}
	defer remove() //nolint:errcheck // it is a temporary file
	in, err := find(ctx, a, opts, spool)
	if err != nil {
		return step.DryRun{}, err
	}
	live := in.standing.Baseline()
	j, err := newCandidate(ctx, a, in, catalog.Origin{}, live)
	if err != nil {
		return step.DryRun{}, err
	}
	if err := fitsThrottle(a.Pipeline, j.version); err != nil {
		return step.DryRun{}, err
	}
	r := &dryTarget{version: j.version, watched: map[string]bool{}, load: checks.Load{Digests: map[string]string{}}}
	if err := completeProfile(ctx, a, live); err != nil {
		return step.DryRun{}, err
	}
	if live != nil {
		for _, probe := range live.Review.Profile.Probes {
			r.watched[probe.Key] = true
		}
	}
	deduped, err := kindOf(a).dedupeStored(ctx, j, r.commit, deduper{payload: func(dst []byte, row record.Row) []byte {
		r.watch(row)
		return dst
	}})
	if err != nil {
		return step.DryRun{}, err
	}
	if err := in.source.Verify(ctx, in.Input); err != nil {
		return step.DryRun{}, err
	}
	r.load.Tally = r.last.Tally
	account(&r.load, deduped)
	if deduped.Lists == 0 {
		r.load.Probes = r.sampled
	}
	result := step.DryRun{Summary: step.Summary{Input: in.Name, ReadyAt: in.ReadyAt}, Warnings: in.Warnings}
	_, result.Validated, err = judge(a, in.standing, j, r.load, r.last.Newest, opts.AllowOlder)
	nameReaders(ctx, a, in.standing, result.Validated.Findings)
	return result, err
}

// A dryTarget stands where a target and the ledger would. Its methods run
// on different goroutines, and touch different fields.
type dryTarget struct {
	version *catalog.Version
	watched map[string]bool
	load    checks.Load
	last    ledger.Checkpoint
	sampled []checks.Probe
}

// watch notes the digest of a row as it would be stored, if the live version has it as a probe.
func (r *dryTarget) watch(row record.Row) {
	if r.watched[row.Key] {
		r.load.Digests[row.Key] = checks.Digest(r.version.StoredSchema(), row.Values)
	}
}

func (r *dryTarget) commit(_ context.Context, p ledger.Progress) error {
	r.last = p.Checkpoint
	if r.load.FirstInvalid == "" && len(p.DeadLetters) > 0 {
		r.load.FirstInvalid = p.DeadLetters[0].String()
	}
	for _, sample := range p.Samples {
		r.sampled = append(r.sampled, sample.Probe)
	}
	return r.load.AddSamples(p.Samples, r.version.Schema)
}
