package rules

import (
	"context"
	"time"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/run/checks"
	"feeder/internal/site/intake"
	"feeder/internal/source"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/rulestore"
)

// A partitionFeed gives one pull the partition that it asks for. Rules have no versions
// or cursor to tell an old partition from a new one, so the ledger remembers the last.
type partitionFeed struct {
	source.Feed
	choice step.Choice
	ledger *ledger.Ledger
	// head and last are set by Head.
	head source.Head
	last ledger.Partitions
}

func newPartitionFeed(a *step.Attempt, choice step.Choice) (*partitionFeed, error) {
	feed, err := intake.Feed(a.Env.Config, a.Pipeline)
	return &partitionFeed{Feed: feed, choice: choice, ledger: a.Ledger}, err
}

// Head refuses a partition that is older than the rules in the store.
func (f *partitionFeed) Head(ctx context.Context, req source.HeadRequest) (_ source.Head, err error) {
	req.Partition = f.choice.Partition
	if f.head, err = f.Feed.Head(ctx, req); err != nil || f.head.Partition.IsZero() {
		return f.head, err
	}
	if f.last, err = f.ledger.Partitions(ctx); err != nil {
		return f.head, err
	}
	// Removing a held partition is a way to end its hold, so only one that is asked for by name must be as new as that.
	newest, named := f.last.Applied, f.choice.Partition != ""
	if named && f.last.Pulled.After(newest) {
		newest = f.last.Pulled
	}
	// The store itself passes over a snapshot that states an older time.
	judgedByStore := !named && !f.head.Stated.IsZero()
	if f.head.Partition.Before(newest) && !f.choice.AllowOlder && !judgedByStore {
		return f.head, fault.Refused.Errorf("%s is older than the partition for %s, which was pulled before; to go back, run with --allow-older",
			f.head.Name, newest.Format(time.RFC3339))
	}
	return f.head, nil
}

// remember notes the partition that a pull has applied or held.
func (f *partitionFeed) remember(ctx context.Context, report rulestore.Report) error {
	if f.head.Partition.IsZero() || report.Outdated {
		return nil
	}
	f.last.Pulled = f.head.Partition
	if report.HeldID == "" {
		f.last.Applied = f.head.Partition
	}
	return f.ledger.SavePartitions(ctx, f.last)
}

// restoredRulesCheck returns the check of a snapshot against the rules that their store has lost, or nil if it has lost none.
// A whole snapshot passes it, as takedowns must come back without waiting for a person.
func restoredRulesCheck(ctx context.Context, a *step.Attempt) (func(left int64, asOf time.Time) checks.Findings, error) {
	lost, err := a.Stores.LostRules(ctx)
	if lost == nil {
		return nil, err
	}
	return func(left int64, asOf time.Time) checks.Findings {
		f := checks.Drop(lost.Rules, left, a.Pipeline.Validate.MaxDrop)
		f.Check, f.Found = "restored", f.Found+", against the rules from before Redis was restored or wiped"
		if !asOf.IsZero() && asOf.Before(lost.AsOf) {
			f.Expected = "a snapshot no older than " + lost.AsOf.Format(time.RFC3339) + ", which was applied before Redis was restored or wiped"
			f.Found, f.Failed = asOf.UTC().Format(time.RFC3339), true
		}
		return checks.Findings{f}
	}, nil
}
