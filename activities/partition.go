package activities

import (
	"context"
	"time"

	"feeder/internal/fault"
	"feeder/internal/site/intake"
	"feeder/internal/source"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/rulestore"
)

// Choice says which partition a run takes.
type Choice struct {
	// Partition names it. Without a name, it is the newest that is ready.
	Partition string `json:"partition,omitempty"`
	// AllowOlder lets it replace data that covers a later time.
	AllowOlder bool `json:"allow_older,omitempty"`
}

// findInput returns the named partition, or else the newest input that is ready for a run at due.
func findInput(ctx context.Context, src source.Source, partition string, due time.Time) (source.Input, error) {
	if partition != "" {
		return src.FindPartition(ctx, partition)
	}
	return src.Find(ctx, due)
}

// A rulesFeed gives one pull the partition that it asks for. Rules have no versions
// or cursor to tell an old partition from a new one, so the ledger remembers the last.
type rulesFeed struct {
	source.Feed
	choice Choice
	ledger *ledger.Ledger
	// head and last are set by Head.
	head source.Head
	last ledger.Partitions
}

func (s *session) rulesFeed(choice Choice) (*rulesFeed, error) {
	feed, err := intake.Feed(s.env.Config, s.pipeline)
	return &rulesFeed{Feed: feed, choice: choice, ledger: s.ledger}, err
}

// Head refuses a partition that is older than the rules in the store.
func (f *rulesFeed) Head(ctx context.Context, req source.HeadRequest) (_ source.Head, err error) {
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
func (f *rulesFeed) remember(ctx context.Context, report rulestore.Report) error {
	if f.head.Partition.IsZero() || report.Outdated {
		return nil
	}
	f.last.Pulled = f.head.Partition
	if report.HeldID == "" {
		f.last.Applied = f.head.Partition
	}
	return f.ledger.SavePartitions(ctx, f.last)
}
