package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"feeder/internal/catalog"
	"feeder/internal/checks"
	"feeder/internal/dataset"
	"feeder/internal/fault"
	"feeder/internal/intake"
	"feeder/internal/ledger"
	"feeder/internal/receipt"
	"feeder/internal/record"
	"feeder/internal/source"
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

// candidate returns a version that this run may still work on, with its catalog and its plan.
func (s *session) candidate(ctx context.Context, id string) (*catalog.Catalog, *catalog.Version, source.Plan, error) {
	c, err := s.store.Catalog(ctx)
	if err != nil {
		return nil, nil, source.Plan{}, err
	}
	v, err := c.Candidate(id, s.run.Leased.Turn)
	if err != nil {
		return nil, nil, source.Plan{}, err
	}
	plan, err := s.ledger.Load(id).Plan(ctx)
	return &c, v, plan, err
}

// validate closes the candidate to writes, proves that the target holds what was read, and checks the data.
func (s *session) validate(ctx context.Context, in Validation) (Validated, error) {
	c, v, plan, err := s.candidate(ctx, in.Version)
	if err != nil {
		return Validated{}, err
	}
	total, err := s.ledger.Load(v.ID).Total(ctx)
	if err != nil {
		return Validated{}, err
	}
	load := checks.Load{Tally: total.Tally}
	proofs, err := s.prove(ctx, c, v, plan, &load)
	if err != nil {
		return Validated{}, s.explainGone(ctx, v.ID, err)
	}
	// Verifying after the seal shows that nothing in the version came from a changed file.
	src, err := intake.Reopen(s.pipeline, s.ledger.Spool())
	if err != nil {
		return Validated{}, err
	}
	if err := src.Verify(ctx, plan.Input); err != nil {
		return Validated{}, err
	}
	review, validated, err := s.judge(c, v, plan, load, total.Newest, in.AllowOlder)
	if err != nil {
		return Validated{}, err
	}
	validated.Findings = append(proofs, validated.Findings...)
	return validated, s.store.Record(ctx, v.ID, s.run.Leased.Turn, review)
}

// prove seals v and fills in load from the target. A target that differs from the source is an
// error and not a finding, because approving it would publish a version known to have lost rows.
func (s *session) prove(ctx context.Context, c *catalog.Catalog, v *catalog.Version, plan source.Plan, load *checks.Load) (checks.Findings, error) {
	if read := load.Tally.Read(); read != plan.Rows() {
		return nil, fault.Corrupt.Errorf("the ledger accounts for %d of the input's %d rows", read, plan.Rows())
	}
	if err := s.store.Seal(ctx, v.ID); err != nil {
		return nil, err
	}
	s.report(receipt.Progress{Doing: "counting"})
	count, err := s.store.Count(ctx, v.ID)
	if err != nil {
		return nil, err
	}
	stored := checks.Finding{Check: "stored", Expected: checks.Rows(load.Tally.Valid), Found: checks.Rows(count.Rows + count.Duplicates)}
	if count.Rows+count.Duplicates != load.Tally.Valid {
		return nil, fault.Corrupt.Errorf("the target does not hold what it acknowledged: %s", stored)
	}
	load.Rows, load.Duplicates = count.Rows, count.Duplicates

	s.report(receipt.Progress{Doing: "reading a sample back"})
	entry := s.ledger.Load(v.ID)
	samples, err := entry.Samples(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.readBack(ctx, v, plan, samples, load); err != nil {
		return nil, err
	}
	if err := s.addExamples(ctx, entry, v, plan, count.Example, load); err != nil {
		return nil, err
	}
	if live := c.Newest(catalog.Live); live != nil {
		if load.Digests, err = s.digests(ctx, v, live.Review.Profile.Probes); err != nil {
			return nil, err
		}
	}
	matched := checks.Rows(int64(len(samples))) + " as in the source"
	return checks.Findings{stored, {Check: "read_back", Expected: matched, Found: matched}}, nil
}

func (s *session) readBack(ctx context.Context, v *catalog.Version, plan source.Plan, samples []checks.Sample, load *checks.Load) error {
	keys := make([]string, len(samples))
	for i, sample := range samples {
		keys[i] = sample.Key
	}
	entities, err := s.store.Read(ctx, v.ID, keys)
	if err != nil {
		return err
	}
	for i, entity := range entities {
		sample := samples[i]
		if overruled := load.Duplicates > 0 && entity.Position > sample.Position; overruled {
			sample.Digest = checks.Digest(v.Schema, entity.Values)
		} else if !entity.Found || checks.Digest(v.Schema, entity.Values) != sample.Digest {
			expected, _ := record.Unpack(string(sample.Packed), v.Schema)
			return fault.Corrupt.Errorf("read_back: key %q from %s: expected %s, found %s",
				sample.Key, plan.Locate(sample.Position), excerpt(v.Schema, expected), excerpt(v.Schema, entity.Values))
		}
		load.Sample, load.Probes = append(load.Sample, entity.Values), append(load.Probes, sample.Probe)
	}
	return nil
}

func excerpt(schema record.Schema, values []record.Value) string {
	if values == nil {
		return "no row"
	}
	return fmt.Sprintf("%.400s", schema.AppendJSON(nil, values))
}

func (s *session) addExamples(ctx context.Context, entry ledger.Load, v *catalog.Version, plan source.Plan, duplicate dataset.Duplicate, load *checks.Load) error {
	if load.Duplicates > 0 {
		winner, err := s.store.Read(ctx, v.ID, []string{duplicate.Key})
		if err != nil {
			return err
		}
		load.FirstDuplicate = fmt.Sprintf("%s and %s: key %q", plan.Locate(duplicate.Position), plan.Locate(winner[0].Position), duplicate.Key)
	}
	letters, err := entry.DeadLetters(ctx, 1)
	if len(letters) > 0 {
		load.FirstInvalid = letters[0].String()
	}
	return err
}

// digests returns v's digest for each of the probes' keys that it holds.
func (s *session) digests(ctx context.Context, v *catalog.Version, probes []checks.Probe) (map[string]string, error) {
	entities, err := s.store.Read(ctx, v.ID, checks.Keys(probes))
	digests := map[string]string{}
	for i, entity := range entities {
		if entity.Found {
			digests[probes[i].Key] = checks.Digest(v.Schema, entity.Values)
		}
	}
	return digests, err
}

// explainGone tells a candidate that was retired under this run from one that the target has lost.
func (s *session) explainGone(ctx context.Context, id string, err error) error {
	if !errors.Is(err, dataset.ErrVersionGone) {
		return err
	}
	if _, _, _, err := s.candidate(ctx, id); err != nil {
		return err
	}
	return fault.Corrupt.Errorf("the target has lost part of version %s", id)
}

// judge holds what was measured of a load against the pipeline's limits and the live version.
func (s *session) judge(c *catalog.Catalog, v *catalog.Version, plan source.Plan, load checks.Load, newest time.Time, allowOlder bool) (catalog.Review, Validated, error) {
	review := catalog.Review{Covers: cmp.Or(plan.Input.Covers, newest).UTC(), DeadLetters: load.Tally.Invalid}
	if column := s.pipeline.Covers.Column; column != "" && review.Covers.IsZero() && load.Rows > 0 {
		return review, Validated{}, fault.BadInput.Errorf("%s: covers.column %q holds no time that has passed", plan.Input.Name, column)
	}
	var baseline *checks.Baseline
	if live := c.Newest(catalog.Live); live != nil {
		if err := refuseOlder(plan.Input, review.Covers, live); err != nil && !allowOlder {
			return review, Validated{}, err
		}
		baseline = &checks.Baseline{Key: live.Key, Schema: live.Schema, Profile: live.Review.Profile}
	}
	load.Key, load.Schema, load.StatedRows, load.Locate = v.Key, v.Schema, plan.Input.Manifest.Rows, plan.Locate

	var findings checks.Findings
	review.Profile, findings = checks.Evaluate(s.pipeline.Validate, load, baseline)
	if c.Paused {
		findings = append(findings, checks.Finding{Check: "rollback", Expected: "an approval after a rollback", Found: "none yet", Failed: true})
	}
	review.Failed = findings.Failed()
	counts := receipt.Counts{Read: load.Tally.Read(), Written: load.Rows, Superseded: load.Duplicates, DeadLettered: load.Tally.Invalid}
	return review, Validated{Covers: review.Covers, Counts: counts, Findings: findings}, nil
}
