package ruleconsumer

import (
	"context"
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/rule"
)

// Store holds the rules, and beside them how far each part of the topic has been applied.
type Store interface {
	// Apply writes a batch. It moves the offset only under the batch's claim, and if it has every message before the batch.
	Apply(ctx context.Context, b rule.Batch) (rule.Applied, error)
	Get(ctx context.Context, ids []string) (revision int64, rules []*rule.Rule, err error)
	// AwaitReplicas returns once a failover cannot lose what has been written.
	AwaitReplicas(ctx context.Context) error

	Progress(ctx context.Context) (rule.Progress, error)
	// Claim takes a part from its earlier owner, and Seek sets its offset under that claim.
	Claim(ctx context.Context, part string) (_ rule.Position, known bool, _ error)
	Seek(ctx context.Context, part string, to rule.Position) error
	// CatchUp records that the store had all of the topic at the head's time, if it has reached that head.
	CatchUp(ctx context.Context, head rule.Head) error
	// NoteGap keeps CatchUp from recording anything until the next reconcile.
	NoteGap(ctx context.Context) error
}

// Ledger is a consumer's, and also knows of takedowns that were late or may have been set aside.
type Ledger interface {
	consumer.Ledger
	CountStreamLetters(ctx context.Context) (int64, error)
	NoteLate(ctx context.Context, at time.Time, description string) error
}
