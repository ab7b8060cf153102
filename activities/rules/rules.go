// Package rules is the engine of rules. It makes their store match a snapshot, and applies the changes that come in between.
package rules

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleconsumer"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/run/alerting"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/internal/store/redis/rulestore"
)

// The steps. Those that take a string take a held snapshot's id.
// A snapshot may bring takedowns, so an evicting Redis fails a run only once they are written.
var (
	Reconcile = step.New("rules.reconcile", spec.StepReconcile, pull, step.UnderLease)
	Confirm   = step.New("rules.confirm", spec.StepConfirm, confirm, step.UnderLease, step.NeedsLasting)
	Apply     = step.New("rules.apply", spec.StepApply, applyChanges, step.Urgent)
	Replay    = step.New("rules.replay", spec.StepReconcile, replayChanges)

	ChooseHeld = step.New("rules.choose_held", spec.StepPrepare, choose)
	Approve    = step.New("rules.approve", spec.StepReconcile, approve, step.UnderLease)
	Reject     = step.New("rules.reject", spec.StepDiscard, reject)
)

// Steps lists them.
func Steps() []step.Any {
	return []step.Any{Reconcile, Confirm, Apply, Replay, ChooseHeld, Approve, Reject}
}

// Pull asks for a snapshot of rules to be read and compared with the store.
type Pull struct {
	step.Choice
	// Apply makes the store match it.
	Apply bool `json:"apply,omitempty"`
	// EndsGap says that it ends the alert of an earlier gap in the topic.
	EndsGap bool `json:"ends_gap,omitempty"`
}

func pull(ctx context.Context, a *step.Attempt, req Pull) (step.Reconciled, error) {
	feed, err := newPartitionFeed(a, req.Choice)
	if err != nil {
		return step.Reconciled{}, err
	}
	before, err := a.Stores.Rules.Progress(ctx)
	if err != nil {
		return step.Reconciled{}, err
	}
	snapshot, err := ruleinput.Pull(ctx, feed, a.Pipeline, time.Now(), a.ReportRows("reading the snapshot"))
	if err != nil {
		return step.Reconciled{}, err
	}
	if req.Apply && a.Stores.Topic != nil {
		consumer.Note(ctx, func(ctx context.Context) error { return checkTopic(ctx, a) }) // the pull must go on while Kafka is down
	}
	restored, err := restoredRulesCheck(ctx, a)
	if err != nil {
		return step.Reconciled{}, err
	}
	// Nothing refers to the snapshot once it has been handed over, so that a large one is freed early.
	name, pulledAt := snapshot.Name, snapshot.PulledAt
	flawed, doubts := snapshot.Flawed(int(a.Pipeline.Keep.DeadLetters)), warnOfDoubts(a, snapshot)
	report, err := a.Stores.Rules.Reconcile(ctx, snapshot, rulestore.Options{
		Limits: a.Pipeline.Validate, Spacing: a.Pipeline.Rules.Spacing, Topic: a.Pipeline.Rules.Topic.Name, DryRun: !req.Apply,
		Fence: int64(a.Run.Leased.Turn), Progress: a.ReportRows("reconciling"), Changed: a.Tries.Gain, Restored: restored,
		BlocksOnly: a.Pipeline.Disputed != "",
	})
	result := reconciled(report)
	result.Warnings = slices.Concat(result.Warnings, feed.head.Warnings, doubts)
	result.Input = name
	if err != nil || !req.Apply {
		return result, err
	}
	if why := a.Pipeline.Disputed; why != "" {
		return result, cmp.Or(a.Stores.Rules.AwaitReplicas(ctx), fault.Config.Errorf("only new blocks were written, because %s", why))
	}
	if err := feed.remember(ctx, report); err != nil {
		return result, err
	}
	if err := fileInvalid(ctx, a, flawed, pulledAt); err != nil {
		return result, err
	}
	// Kafka cannot bring back what a snapshot has written.
	if err := a.Stores.Rules.AwaitReplicas(ctx); err != nil {
		return result, err
	}
	// Even a held snapshot has written its new blocks.
	if before.Gap != "" && !report.Outdated {
		if err := a.Stores.Rules.EndGap(ctx, before.Gap); err != nil {
			return result, err
		}
	}
	applied := !report.Outdated && (report.HeldID == "" || report.OnlyLiftsHeld)
	if req.EndsGap && applied {
		if err := a.Ledger.ClearBefore(ctx, alerting.Gap, pulledAt); err != nil {
			return result, err
		}
	}
	return result, nil
}

// warnOfDoubts warns of the blocks whose times cannot be read.
func warnOfDoubts(a *step.Attempt, snapshot ruleinput.Snapshot) []string {
	first := snapshot.Doubtful.First(1)
	if len(first) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s (blocks like this: %d; see: feeder dlq list %s)", first[0], snapshot.Doubtful.Len(), a.Pipeline.Name)}
}

// checkTopic lets the rules' age count from this pull if they have all of their topic, even with no worker running.
func checkTopic(ctx context.Context, a *step.Attempt) error {
	feed, err := ruleFeed(ctx, a)
	if err != nil {
		return err
	}
	return feed.Check(ctx)
}

func ruleFeed(ctx context.Context, a *step.Attempt) (*ruleconsumer.Feed, error) {
	topic, err := a.Stores.Topic(ctx)
	if err != nil {
		return nil, err
	}
	return ruleconsumer.New(a.Pipeline, topic, a.Stores.Rules, a.Ledger)
}

func reconciled(report rulestore.Report) step.Reconciled {
	result := step.Reconciled{Counts: report.Counts, Differences: report.Differences, Findings: report.Findings}
	result.Version, result.Covers = report.HeldID, report.AsOf
	if report.Outdated {
		result.Warnings = []string{"the snapshot is older than one that was applied, so it was passed over"}
	}
	if n := report.Differences.Pending; n > 0 && report.HeldID == "" {
		result.Warnings = append(result.Warnings,
			fmt.Sprintf("the snapshot states no time, so what it lacks (%d) stays until a later pull lacks it too", n))
	}
	return result
}

// fileInvalid replaces the last snapshot's dead letters.
func fileInvalid(ctx context.Context, a *step.Attempt, flawed []ruleinput.Invalid, pulledAt time.Time) error {
	l, keep := a.Ledger.Snapshot(), a.Pipeline.Keep.DeadLetters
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

// confirm returns the store's revision, once all of it has been read as serving does.
func confirm(ctx context.Context, a *step.Attempt, _ step.None) (string, error) {
	state, err := a.Stores.Rules.State(ctx)
	if err != nil {
		return "", err
	}
	seen, err := a.Stores.Rules.Verify(ctx, a.ReportRows("reading the rules back"))
	if err != nil {
		return "", err
	} else if !seen.Reconciled || seen.Revision < state.Revision {
		return "", fault.Corrupt.Errorf("the target has lost the rules that were just written")
	}
	return strconv.FormatInt(seen.Revision, 10), nil
}

// choose returns the id of the held snapshot. If id is set, it must be that one.
func choose(ctx context.Context, a *step.Attempt, id string) (string, error) {
	switch state, err := a.Stores.Rules.State(ctx); {
	case err != nil:
		return "", err
	case state.Held == nil:
		return "", fault.Refused.Errorf("no snapshot is held (see: feeder status %s)", a.Pipeline.Name)
	case id != "" && id != state.Held.ID:
		return "", fault.Refused.Errorf("the held snapshot is %s, not %s (see: feeder status %s)", state.Held.ID, id, a.Pipeline.Name)
	default:
		return state.Held.ID, nil
	}
}

func approve(ctx context.Context, a *step.Attempt, id string) (step.Reconciled, error) {
	report, err := a.Stores.Rules.Approve(ctx, id, int64(a.Run.Leased.Turn), a.ReportRows("applying the snapshot"))
	result := reconciled(report)
	result.Findings = nil
	if err == nil {
		err = a.Stores.Rules.AwaitReplicas(ctx)
	}
	return result, err
}

func reject(ctx context.Context, a *step.Attempt, id string) (step.None, error) {
	return step.None{}, a.Stores.Rules.Reject(ctx, id, a.ReportRows("dropping the snapshot"))
}

// Changes is a batch of changes to rules, as a bridge signals it.
type Changes struct {
	rule.Batch
	// Bytes is the size of its JSON.
	Bytes int `json:"bytes"`
}

func applyChanges(ctx context.Context, a *step.Attempt, changes Changes) (receipt.Counts, error) {
	return ruleconsumer.Write(ctx, a.Stores.Rules, a.Ledger, changes.Batch)
}

func replayChanges(ctx context.Context, a *step.Attempt, _ step.None) (events receipt.Events, _ error) {
	feed, err := ruleFeed(ctx, a)
	if err == nil {
		events.Counts, err = feed.Replay(ctx, a.ReportRows("replaying dead letters"))
	}
	return events, err
}

// Held describes the snapshot that waits for approval, if one does.
func Held(ctx context.Context, a *step.Attempt) (description string, _ []string, err error) {
	state, err := a.Stores.Rules.State(ctx)
	if state.Held != nil {
		description = fmt.Sprintf("snapshot %s is held: %s", state.Held.ID, state.Held.Failed)
	}
	return description, nil, err
}
