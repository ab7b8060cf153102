package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/receipt"
	"feeder/internal/site/intake"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// Validation asks for a loaded candidate to be checked.
type Validation struct {
	Version    string `json:"version"`
	AllowOlder bool   `json:"allow_older,omitempty"`
}

// Validated is what the checks found. The candidate is held if any of them failed.
type Validated struct {
	Covers   time.Time       `json:"covers,omitzero"`
	Counts   receipt.Counts  `json:"counts"`
	Findings checks.Findings `json:"findings"`
}

// candidate returns a version that this run may still work on, with its input and its catalog.
func (s *session) candidate(ctx context.Context, id string) (_ *stores.Standing, j job, err error) {
	c, err := s.stores.Standing(ctx)
	if err != nil {
		return nil, j, err
	}
	if j.version, err = c.Candidate(id, s.run.Leased.Turn); err != nil {
		return nil, j, err
	}
	if j.plan, err = s.ledger.Load(id).Plan(ctx); err != nil {
		return nil, j, err
	}
	j.source, err = intake.Reopen(s.env.Config, s.pipeline, nil)
	return c, j, err
}

// validate proves that the target holds what was read, and checks the data.
func (s *session) validate(ctx context.Context, in Validation) (Validated, error) {
	c, j, err := s.candidate(ctx, in.Version)
	if err != nil {
		return Validated{}, err
	}
	total, err := s.ledger.Load(in.Version).Total(ctx)
	if err != nil {
		return Validated{}, err
	}
	load := checks.Load{Tally: total.Tally}
	proof, err := s.measure(ctx, j, c.Baseline(), &load)
	if err != nil {
		return Validated{}, s.explainGone(ctx, in.Version, err)
	}
	// Verifying after the count shows that nothing in the version came from a changed file.
	if err := j.source.Verify(ctx, j.plan.Input); err != nil {
		return Validated{}, err
	}
	letters := min(total.Tally.Invalid, s.pipeline.Keep.DeadLetters)
	if err := s.ledger.Load(in.Version).ConfirmDeadLetters(ctx, letters); err != nil {
		return Validated{}, err
	}
	review, validated, err := s.judge(c, j, load, total.Newest, in.AllowOlder)
	if err != nil {
		return Validated{}, err
	}
	s.nameReaders(ctx, c, validated.Findings)
	validated.Findings = append(proof.findings, validated.Findings...)
	review.Keys, review.Failed = proof.keys, validated.Findings.Failed()
	return validated, s.store.Record(ctx, in.Version, s.run.Leased.Turn, review)
}

// measure fills in load from the target and the ledger.
func (s *session) measure(ctx context.Context, j job, live *catalog.Version, load *checks.Load) (proof, error) {
	if read := load.Tally.Read(); read != j.plan.Rows() {
		return proof{}, fault.Corrupt.Errorf("the ledger accounts for %d of the input's %d rows", read, j.plan.Rows())
	}
	s.report(receipt.Progress{Doing: "counting"})
	proof, err := s.kind().prove(ctx, j, load)
	if err != nil {
		return proof, err
	}
	if err := s.completeProfile(ctx, live); err != nil {
		return proof, err
	}
	if live != nil {
		if load.Digests, err = s.digests(ctx, j.version, live.Review.Profile.Probes); err != nil {
			return proof, err
		}
	}
	letters, err := s.ledger.Load(j.version.ID).DeadLetters(ctx, 1)
	if len(letters) > 0 {
		load.FirstInvalid = letters[0].String()
	}
	return proof, err
}

// account splits a load's valid rows by what sifting found.
func account(load *checks.Load, sifted ledger.Sifted) {
	load.Duplicates, load.FirstDuplicate, load.Filtered = sifted.Duplicates, sifted.FirstDuplicate, sifted.Filtered
	load.Lists, load.Probes, load.Items = sifted.Lists, sifted.Probes, sifted.Items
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
func (s *session) readBack(ctx context.Context, j job, load *checks.Load) (checks.Finding, error) {
	v := j.version
	s.report(receipt.Progress{Doing: "reading a sample back"})
	samples, err := s.ledger.Load(v.ID).Samples(ctx)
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
	entities, err := s.store.Read(ctx, v.ID, keys)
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

// digests returns v's digest for each of the probes' keys that it holds.
func (s *session) digests(ctx context.Context, v *catalog.Version, probes []checks.Probe) (map[string]string, error) {
	// The probes are those of another version, whose rows may have been far smaller.
	const readBytes = 16 << 20
	digests := map[string]string{}
	for some := range slices.Chunk(probes, int(max(readBytes/max(v.Size.RowBytes, 1), 1))) {
		entities, err := s.store.Read(ctx, v.ID, checks.Keys(some))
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
func (s *session) explainGone(ctx context.Context, id string, err error) error {
	if !errors.Is(err, dataset.ErrVersionGone) {
		return err
	}
	if _, _, err := s.candidate(ctx, id); err != nil {
		return err
	}
	return fault.Corrupt.Errorf("the target has lost part of version %s", id)
}

// judge holds what was measured of a load against the pipeline's limits and the live version.
func (s *session) judge(c *stores.Standing, j job, load checks.Load, newest time.Time, allowOlder bool) (catalog.Review, Validated, error) {
	v, plan, live := j.version, j.plan, c.Baseline()
	review := catalog.Review{Covers: cmp.Or(plan.Input.Covers, newest).UTC(), DeadLetters: load.Tally.Invalid}
	if column := s.pipeline.Covers.Column; column != "" && review.Covers.IsZero() && load.Rows > 0 {
		return review, Validated{}, fault.BadInput.Errorf("%s: covers.column %q holds no time that has passed", plan.Input.Name, column)
	}
	var baseline *checks.Baseline
	if live != nil {
		if err := refuseOlder(plan.Input, review.Covers, live); err != nil && !allowOlder {
			return review, Validated{}, err
		}
		baseline = &checks.Baseline{Key: live.Key, Schema: live.Schema, Profile: live.Review.Profile, Space: live.Vector.Space}
	}
	load.Key, load.Schema, load.Vector, load.StatedRows, load.Locate = v.Key, v.Schema, v.Vector, plan.Input.Manifest.Rows, plan.Locate

	var findings checks.Findings
	review.Profile, findings = checks.Evaluate(s.pipeline.Validate, load, baseline)
	if s.pipeline.Kind == spec.Vectors {
		findings = append(checks.Space(s.pipeline.Vector.Space, spaceOf(live), v.Vector.Space), findings...)
	}
	if refills := c.Refillable() && len(findings.Failed()) == 0; c.Lost != nil && !refills {
		findings = append(findings, restoredFinding(c))
	}
	if c.Paused || c.Lost != nil && c.Lost.Paused {
		findings = append(findings, checks.Finding{Check: "rollback", Expected: "an approval after a rollback", Found: "none yet", Failed: true})
	}
	counts := receipt.Counts{Read: load.Tally.Read(), Written: load.Rows - load.Filtered, Superseded: load.Duplicates, Filtered: load.Filtered + load.Tally.Filtered, DeadLettered: load.Tally.Invalid}
	return review, Validated{Covers: review.Covers, Counts: counts, Findings: findings}, nil
}
