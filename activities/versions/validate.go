package versions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/site/scenes"
	"feeder/internal/site/stores"
	"feeder/internal/store/redis/ledger"
)

// Validation asks for a loaded candidate to be checked.
type Validation struct {
	Version    string `json:"version"`
	AllowOlder bool   `json:"allow_older,omitempty"`
}

// candidate returns a version that this run may still work on, with its input and its catalog.
func candidate(ctx context.Context, a *step.Attempt, id string) (_ *stores.Standing, j job, err error) {
	c, err := a.Stores.Standing(ctx)
	if err != nil {
		return nil, j, err
	}
	if j.version, err = c.Candidate(id, a.Run.Leased.Turn); err != nil {
		return nil, j, err
	}
	if j.plan, err = a.Ledger.Load(id).Plan(ctx); err != nil {
		return nil, j, err
	}
	j.source, err = intake.Reopen(a.Env.Config, a.Pipeline, nil)
	return c, j, err
}

// validate proves that the target holds what was read, and checks the data.
func validate(ctx context.Context, a *step.Attempt, in Validation) (step.Validated, error) {
	c, j, err := candidate(ctx, a, in.Version)
	if err != nil {
		return step.Validated{}, err
	}
	total, err := a.Ledger.Load(in.Version).Total(ctx)
	if err != nil {
		return step.Validated{}, err
	}
	load := checks.Load{Tally: total.Tally}
	proof, err := measure(ctx, a, j, c.Baseline(), &load)
	if err != nil {
		return step.Validated{}, explainGone(ctx, a, in.Version, err)
	}
	// Verifying after the count shows that nothing in the version came from a changed file.
	if err := j.source.Verify(ctx, j.plan.Input); err != nil {
		return step.Validated{}, err
	}
	letters := min(total.Tally.Invalid, a.Pipeline.Keep.DeadLetters)
	if err := a.Ledger.Load(in.Version).ConfirmDeadLetters(ctx, letters); err != nil {
		return step.Validated{}, err
	}
	review, validated, err := judge(a, c, j, load, total.Newest, in.AllowOlder)
	if err != nil {
		return step.Validated{}, err
	}
	nameReaders(ctx, a, c, validated.Findings)
	validated.Findings = append(proof.findings, validated.Findings...)
	review.Keys, review.Failed = proof.keys, validated.Findings.Failed()
	return validated, a.Stores.Versions.Record(ctx, in.Version, a.Run.Leased.Turn, review)
}

// measure fills in load from the target and the ledger.
func measure(ctx context.Context, a *step.Attempt, j job, live *catalog.Version, load *checks.Load) (proof, error) {
	if read := load.Tally.Read(); read != j.plan.Rows() {
		return proof{}, fault.Corrupt.Errorf("the ledger accounts for %d of the input's %d rows", read, j.plan.Rows())
	}
	a.Report(receipt.Progress{Doing: "counting"})
	proof, err := kindOf(a).prove(ctx, j, load)
	if err != nil {
		return proof, err
	}
	if err := completeProfile(ctx, a, live); err != nil {
		return proof, err
	}
	if live != nil {
		if load.Digests, err = readDigests(ctx, a, j.version, live.Review.Profile.Probes); err != nil {
			return proof, err
		}
	}
	letters, err := a.Ledger.Load(j.version.ID).DeadLetters(ctx, 1)
	if len(letters) > 0 {
		load.FirstInvalid = letters[0].String()
	}
	return proof, err
}

// completeProfile measures, from rows in the target, what the stored profile of the live version lacks.
// It changes only live, which may be nil. A version that the target has lost is left as it is, so that it can be replaced.
func completeProfile(ctx context.Context, a *step.Attempt, live *catalog.Version) error {
	if live == nil || !live.Review.Profile.Partial() {
		return nil
	}
	rows, err := kindOf(a).sampleLive(ctx, live)
	if errors.Is(err, dataset.ErrVersionGone) || fault.KindOf(err) == fault.Corrupt {
		return nil
	}
	if err == nil && len(rows) > 0 {
		live.Review.Profile.Complete(rows)
	}
	return err
}

// account splits a load's valid rows by what dedupe found.
func account(load *checks.Load, deduped ledger.Deduplicated) {
	load.Duplicates, load.FirstDuplicate, load.Filtered = deduped.Duplicates, deduped.FirstDuplicate, deduped.Filtered
	load.Lists, load.Probes, load.Items = deduped.Lists, deduped.Probes, deduped.Items
	load.Rows = load.Tally.Valid - load.Duplicates
}

// stored fails unless the target has counted what it was sent.
func stored(sent, counted int64, noun func(int64) string) (checks.Finding, error) {
	f := checks.Finding{Check: "stored", Expected: noun(sent), Found: noun(counted)}
	if sent != counted {
		return f, fault.Corrupt.Errorf("the target does not hold what it acknowledged: %s", f)
	}
	return f, nil
}

// readBack compares the sampled rows with the target's, and adds those to load.
func readBack(ctx context.Context, a *step.Attempt, j job, load *checks.Load) (checks.Finding, error) {
	v := j.version
	a.Report(receipt.Progress{Doing: "reading a sample back"})
	samples, err := a.Ledger.Load(v.ID).Samples(ctx)
	if err == nil {
		samples, err = load.AddUnread(samples, v.Schema)
	}
	if err != nil {
		return checks.Finding{}, err
	}
	keys := make([]string, len(samples))
	for i, sample := range samples {
		keys[i] = sample.Key
	}
	entities, err := a.Stores.Versions.Read(ctx, v.ID, keys)
	if err != nil {
		return checks.Finding{}, err
	}
	for i, entity := range entities {
		sample := samples[i]
		if overruled := load.Duplicates > 0 && entity.Position > sample.Position; overruled {
			sample.Digest = checks.Digest(v.Schema, entity.Values)
		} else if !entity.Found || checks.Digest(v.Schema, entity.Values) != sample.Digest {
			expected, _ := record.Unpack(string(sample.Packed), v.Schema)
			return checks.Finding{}, fault.Corrupt.Errorf("read_back: key %q from %s: expected %s, found %s",
				sample.Key, j.plan.Locate(sample.Position), excerpt(v.Schema, expected), excerpt(v.Schema, entity.Values))
		}
		load.Sample, load.Probes = append(load.Sample, entity.Values), append(load.Probes, sample.Probe)
	}
	return readAsWritten(checks.Rows(int64(len(samples)))), nil
}

func readAsWritten(what string) checks.Finding {
	return checks.Finding{Check: "read_back", Expected: what + " as in the source", Found: what + " as in the source"}
}

func excerpt(schema record.Schema, values []record.Value) string {
	if values == nil {
		return "no row"
	}
	return fmt.Sprintf("%.400s", schema.AppendJSON(nil, values))
}

// readDigests returns v's digest for each of the probes' keys that it holds.
func readDigests(ctx context.Context, a *step.Attempt, v *catalog.Version, probes []checks.Probe) (map[string]string, error) {
	// The probes are those of another version, whose rows may have been far smaller.
	const readBytes = 16 << 20
	digests := map[string]string{}
	for some := range slices.Chunk(probes, int(max(readBytes/max(v.Size.RowBytes, 1), 1))) {
		entities, err := a.Stores.Versions.Read(ctx, v.ID, checks.Keys(some))
		if err != nil {
			return nil, err
		}
		for i, entity := range entities {
			if entity.Found {
				digests[some[i].Key] = checks.Digest(v.StoredSchema(), entity.Values)
			}
		}
	}
	return digests, nil
}

// explainGone tells a candidate that was retired under this run from one that the target has lost.
func explainGone(ctx context.Context, a *step.Attempt, id string, err error) error {
	if !errors.Is(err, dataset.ErrVersionGone) {
		return err
	}
	if _, _, err := candidate(ctx, a, id); err != nil {
		return err
	}
	return fault.Corrupt.Errorf("the target has lost part of version %s", id)
}

// judge holds what was measured of a load against the pipeline's limits and the live version.
func judge(
	a *step.Attempt, c *stores.Standing, j job, load checks.Load, newest time.Time, allowOlder bool,
) (catalog.Review, step.Validated, error) {
	v, plan, live := j.version, j.plan, c.Baseline()
	review := catalog.Review{Covers: cmp.Or(plan.Input.Covers, newest).UTC(), DeadLetters: load.Tally.Invalid}
	if column := a.Pipeline.Covers.Column; column != "" && review.Covers.IsZero() && load.Rows > 0 {
		return review, step.Validated{}, fault.BadInput.Errorf("%s: covers.column %q holds no time that has passed", plan.Input.Name, column)
	}
	var baseline *checks.Baseline
	if live != nil {
		if err := refuseOlder(plan.Input, review.Covers, live); err != nil && !allowOlder {
			return review, step.Validated{}, err
		}
		baseline = &checks.Baseline{Key: live.Key, Schema: live.Schema, Profile: live.Review.Profile, Space: live.Vector.Space}
	}
	load.Key, load.Schema, load.Vector, load.StatedRows, load.Locate = v.Key, v.Schema, v.Vector, plan.Input.Manifest.Rows, plan.Locate

	var findings checks.Findings
	review.Profile, findings = checks.Evaluate(a.Pipeline.Validate, load, baseline)
	findings = append(kindOf(a).compatible(v, live), findings...)
	refills := c.Refillable() && len(findings.Failed()) == 0
	if c.Lost != nil && !refills {
		findings = append(findings, restoredFinding(c))
	}
	if c.Paused || c.Lost != nil && c.Lost.Paused {
		findings = append(findings, checks.Finding{Check: "rollback", Expected: "an approval after a rollback", Found: "none yet", Failed: true})
	}
	counts := receipt.Counts{
		Read: load.Tally.Read(), Written: load.Rows - load.Filtered, Superseded: load.Duplicates,
		Filtered: load.Filtered + load.Tally.Filtered, DeadLettered: load.Tally.Invalid,
	}
	return review, step.Validated{Covers: review.Covers, Counts: counts, Findings: findings}, nil
}

// nameReaders adds to each failed finding about a live column the scenes and models that read the column.
func nameReaders(ctx context.Context, a *step.Attempt, c *stores.Standing, findings checks.Findings) {
	live := c.Baseline()
	aboutLiveColumn := func(f checks.Finding) bool { return f.Failed && f.Column != "" && live.Schema.Index(f.Column) >= 0 }
	if live == nil || !slices.ContainsFunc(findings, aboutLiveColumn) {
		return
	}
	readers := scenes.ReadersOf(ctx, a.Env.Config, a.Pipeline.Name)
	for i, f := range findings {
		if !aboutLiveColumn(f) {
			continue
		}
		if names := readers.Of(f.Column); len(names) > 0 {
			findings[i].Found += " (read by " + strings.Join(names, ", ") + ")"
		}
	}
}

// restoredFinding holds what is loaded into a store that is behind the ledger.
func restoredFinding(c *stores.Standing) checks.Finding {
	return checks.Finding{Check: "restored", Expected: c.Expected(), Found: c.Found() + ", as Redis was restored or wiped", Failed: true}
}

// checkedBeforeLoss reports whether the store is behind the ledger, and v was not checked against what the ledger remembers.
// Such a version came back with a dump, or was checked before the store was lost.
func checkedBeforeLoss(c *stores.Standing, v *catalog.Version) bool {
	if c.Refillable() && v.State == catalog.Ready {
		return false
	}
	return c.Lost != nil && !slices.Contains(v.Review.Failed, restoredFinding(c))
}
