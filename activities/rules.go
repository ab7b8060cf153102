package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleconsumer"
	"feeder/internal/run/alerting"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/store/redis/rulestore"
)

// Pull asks for a snapshot of rules to be read and compared with the store.
type Pull struct {
	Choice
	// Apply makes the store match it.
	Apply bool `json:"apply,omitempty"`
	// EndsGap says that it ends the alert of an earlier gap in the topic.
	EndsGap bool `json:"ends_gap,omitempty"`
}

func (s *session) pull(ctx context.Context, req Pull) (Reconciled, error) {
	feed, err := s.rulesFeed(req.Choice)
	if err != nil {
		return Reconciled{}, err
	}
	before, err := s.stores.Rules.Progress(ctx)
	if err != nil {
		return Reconciled{}, err
	}
	snapshot, err := rulestore.Pull(ctx, feed, s.pipeline, time.Now(), s.reportRows("reading the snapshot"))
	if err != nil {
		return Reconciled{}, err
	}
	if req.Apply && s.stores.Topic != nil {
		consumer.Note(ctx, s.checkTopic) // the pull must go on while Kafka is down
	}
	restored, err := s.restoredRulesCheck(ctx)
	if err != nil {
		return Reconciled{}, err
	}
	// Nothing refers to the snapshot once it has been handed over, so that a large one is freed early.
	name, pulledAt := snapshot.Name, snapshot.PulledAt
	flawed, doubts := snapshot.Flawed(int(s.pipeline.Keep.DeadLetters)), s.doubts(snapshot)
	report, err := s.stores.Rules.Reconcile(ctx, snapshot, rulestore.Options{
		Limits: s.pipeline.Validate, Spacing: s.pipeline.Rules.Spacing, Topic: s.pipeline.Rules.Topic.Name, DryRun: !req.Apply,
		Fence: int64(s.run.Leased.Turn), Progress: s.reportRows("reconciling"), Changed: s.tries.gain, Restored: restored,
		BlocksOnly: s.pipeline.Disputed != "",
	})
	result := reconciled(report)
	result.Warnings = slices.Concat(result.Warnings, feed.head.Warnings, doubts)
	result.Input = name
	if err != nil || !req.Apply {
		return result, err
	}
	if why := s.pipeline.Disputed; why != "" {
		return result, cmp.Or(s.stores.Rules.Replicated(ctx), fault.Config.Errorf("only new blocks were written, because %s", why))
	}
	if err := feed.remember(ctx, report); err != nil {
		return result, err
	}
	if err := s.fileInvalid(ctx, flawed, pulledAt); err != nil {
		return result, err
	}
	// Kafka cannot bring back what a snapshot has written.
	if err := s.stores.Rules.Replicated(ctx); err != nil {
		return result, err
	}
	// Even a held snapshot has written its new blocks.
	if before.Gap != "" && !report.Outdated {
		if err := s.stores.Rules.EndGap(ctx, before.Gap); err != nil {
			return result, err
		}
	}
	applied := !report.Outdated && (report.HeldID == "" || report.OnlyLiftsHeld)
	if req.EndsGap && applied {
		if err := s.ledger.ClearBefore(ctx, alerting.Gap, pulledAt); err != nil {
			return result, err
		}
	}
	return result, nil
}

// doubts warns of the blocks whose times cannot be read.
func (s *session) doubts(snapshot rulestore.Snapshot) []string {
	first := snapshot.Doubtful.First(1)
	if len(first) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s (blocks like this: %d; see: feeder dlq list %s)", first[0], snapshot.Doubtful.Len(), s.pipeline.Name)}
}

// checkTopic lets the rules' age count from this pull if they have all of their topic, even with no worker running.
func (s *session) checkTopic(ctx context.Context) error {
	feed, err := s.ruleFeed(ctx)
	if err != nil {
		return err
	}
	return feed.Check(ctx)
}

func (s *session) ruleFeed(ctx context.Context) (*ruleconsumer.Feed, error) {
	topic, err := s.stores.Topic(ctx)
	if err != nil {
		return nil, err
	}
	return ruleconsumer.New(s.pipeline, topic, s.stores.Rules, s.ledger)
}

func reconciled(report rulestore.Report) Reconciled {
	result := Reconciled{Summary: Summary{Version: report.HeldID, Covers: report.AsOf}, Counts: report.Counts, Differences: report.Differences, Findings: report.Findings}
	if report.Outdated {
		result.Warnings = []string{"the snapshot is older than one that was applied, so it was passed over"}
	}
	if n := report.Differences.Pending; n > 0 && report.HeldID == "" {
		result.Warnings = append(result.Warnings, fmt.Sprintf("the snapshot states no time, so what it lacks (%d) stays until a later pull lacks it too", n))
	}
	return result
}

// fileInvalid replaces the last snapshot's dead letters.
func (s *session) fileInvalid(ctx context.Context, flawed []rulestore.Invalid, pulledAt time.Time) error {
	l, keep := s.ledger.Snapshot(), s.pipeline.Keep.DeadLetters
	if _, err := l.DropStreamLetters(ctx); err != nil {
		return err
	}
	var letters []dlq.StreamLetter
	for _, bad := range flawed {
		letters = append(letters, dlq.StreamLetter{Arrival: pulledAt, DeadLetter: dlq.DeadLetter{
			Position: bad.Position, Place: bad.Place, Key: bad.ID, Column: bad.Column, Reason: bad.Reason, Record: bad.Record,
		}})
	}
	return l.SetAside(ctx, letters, keep)
}

// confirmRules returns the store's revision, once all of it has been read as serving does.
func (s *session) confirmRules(ctx context.Context, _ None) (string, error) {
	state, err := s.stores.Rules.State(ctx)
	if err != nil {
		return "", err
	}
	seen, err := s.stores.Rules.Verify(ctx, s.reportRows("reading the rules back"))
	if err != nil {
		return "", err
	} else if !seen.Reconciled || seen.Revision < state.Revision {
		return "", fault.Corrupt.Errorf("the target has lost the rules that were just written")
	}
	return strconv.FormatInt(seen.Revision, 10), nil
}

// chooseSnapshot returns the id of the held snapshot. If id is set, it must be that one.
func (s *session) chooseSnapshot(ctx context.Context, id string) (string, error) {
	switch state, err := s.stores.Rules.State(ctx); {
	case err != nil:
		return "", err
	case state.Held == nil:
		return "", fault.Refused.Errorf("no snapshot is held (see: feeder status %s)", s.pipeline.Name)
	case id != "" && id != state.Held.ID:
		return "", fault.Refused.Errorf("the held snapshot is %s, not %s (see: feeder status %s)", state.Held.ID, id, s.pipeline.Name)
	default:
		return state.Held.ID, nil
	}
}

func (s *session) approveSnapshot(ctx context.Context, id string) (Reconciled, error) {
	report, err := s.stores.Rules.Approve(ctx, id, int64(s.run.Leased.Turn), s.reportRows("applying the snapshot"))
	result := reconciled(report)
	result.Findings = nil
	if err == nil {
		err = s.stores.Rules.Replicated(ctx)
	}
	return result, err
}

func (s *session) rejectSnapshot(ctx context.Context, id string) (None, error) {
	return None{}, s.stores.Rules.Reject(ctx, id, s.reportRows("dropping the snapshot"))
}

// Changes is a batch of changes to rules, as a bridge signals it.
type Changes struct {
	rule.Batch
	// Bytes is the size of its JSON.
	Bytes int `json:"bytes"`
}

func (s *session) applyChanges(ctx context.Context, changes Changes) (receipt.Counts, error) {
	return ruleconsumer.Write(ctx, s.stores.Rules, s.ledger, changes.Batch)
}

func (s *session) replayChanges(ctx context.Context, _ None) (events receipt.Events, _ error) {
	feed, err := s.ruleFeed(ctx)
	if err == nil {
		events.Counts, err = feed.Replay(ctx, s.reportRows("replaying dead letters"))
	}
	return events, err
}
