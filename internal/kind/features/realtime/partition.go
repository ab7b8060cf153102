package realtime

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/features"
)

// A partition is one that a member has claimed. New messages are applied at its head. A column that lacks
// older ones, because it is new or because the store has lost writes, gets them from a backfill meanwhile.
type partition struct {
	Consumer
	number int32
	part   string
	log    *slog.Logger
	// topicID tells the topic from a deleted one of its name.
	topicID string
	// stop ends the upkeep, and waits for that.
	stop func()

	// mu guards the rest. It is held for all of a batch, which must be on one trail.
	mu    sync.Mutex
	plan  *plan
	trail features.Trail
	epoch string
	gap   features.Gap
	// head is the next offset to be applied, newest the latest event time before it, and waiting says that there are more.
	head    int64
	newest  time.Time
	waiting bool
	backfill
}

// open finds out what the store holds of the partition, and sets the head.
func (p *partition) open(ctx context.Context, claim kafka.Claim) (err error) {
	if p.plan, err = p.ready(ctx); err != nil {
		return err
	}
	all, err := p.Store.Progress(ctx)
	if err != nil {
		return err
	}
	p.trail = features.NewTrail(p.part)
	mark, err := p.Store.OpenTrail(ctx, p.trail)
	if err != nil {
		return err
	}
	progress := all[p.part]
	p.epoch, p.gap, p.newest = progress.Epoch, progress.Gap, progress.Newest
	mark = vouched(mark, progress)
	if isOfDeletedTopic(progress, claim) {
		if err := p.noteDeletedTopic(ctx); err != nil {
			return err
		}
		mark = features.Mark{}
	}
	if err := p.resume(ctx, claim, progress, mark); err != nil {
		return err
	}
	if p.epoch == "" {
		p.epoch = rand.Text()
	}
	p.waiting = p.head < claim.End
	if err := p.checkpoint(ctx); err != nil {
		return err
	}
	maps.DeleteFunc(all, func(part string, _ features.Progress) bool { return strings.HasPrefix(part, p.Topic.Name+"/") })
	if err := p.noteOtherSources(ctx, p.plan, all); err != nil {
		return err
	}
	return p.Store.SaveProgress(ctx, p.part, p.progress(), slices.Collect(maps.Keys(all))...)
}

func isOfDeletedTopic(progress features.Progress, claim kafka.Claim) bool {
	return progress.TopicID != "" && claim.TopicID != "" && progress.TopicID != claim.TopicID
}

// vouched returns how much of a part's progress the store still holds.
func vouched(mark features.Mark, progress features.Progress) features.Mark {
	if progress.Epoch == "" {
		mark = features.Mark{Offsets: map[string]int64{}, Newest: progress.Newest}
		for _, column := range progress.Columns {
			mark.Offsets[column] = progress.Offset
		}
	}
	if mark.Epoch != progress.Epoch {
		return features.Mark{}
	}
	return mark
}

// least returns the lowest offset of the plan's columns, and false if the mark has none of them.
func (p *partition) least(mark features.Mark) (least int64, found bool) {
	for _, column := range p.plan.columns {
		if offset, known := mark.Offsets[column]; known && (!found || offset < least) {
			least, found = offset, true
		}
	}
	return least, found
}

// resume honours a group that an operator has rewound, as a repeat does no harm.
func (p *partition) resume(ctx context.Context, claim kafka.Claim, progress features.Progress, mark features.Mark) (err error) {
	p.head = max(progress.Offset, progress.Head, claim.Oldest)
	least, found := p.least(mark)
	// Kafka forgets a group's offsets with its topic, so one that it lacks may be of a topic that was made anew.
	sameTopic := claim.Committed >= 0 && max(p.head, least) <= claim.End
	if found && sameTopic && least >= claim.Oldest {
		if claim.Committed >= claim.Oldest {
			p.head = min(p.head, claim.Committed)
		}
		p.backfill, err = p.backfillFrom(ctx, p.plan, mark)
		return err
	}

	if found {
		progress.Offset = least
	} else if len(mark.Offsets) == 0 {
		progress.Columns = nil
	}
	if err := p.checkRetention(ctx, p.plan, claim, progress); err != nil {
		return err
	}
	p.epoch = ""
	p.head, err = p.firstOffset(ctx, p.plan, claim)
	if p.head < claim.End {
		p.newest = time.Time{} // the watermark waits for what is read again
	}
	return err
}

// follow takes up the current plan, and starts a backfill for the columns that it adds.
func (p *partition) follow(ctx context.Context) error {
	next, err := p.ready(ctx)
	if err != nil || next == p.plan {
		return err
	}
	if !slices.Equal(next.columns, p.plan.columns) {
		b, err := p.backfillFrom(ctx, next, p.mark())
		if err != nil {
			return err
		}
		p.backfill = b
	}
	p.plan = next
	return nil
}

// apply writes a batch at the head.
func (p *partition) apply(ctx context.Context, from kafka.Batch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.follow(ctx); err != nil {
		return err
	}
	if p.head < from.Next {
		applied, err := p.applyMessages(ctx, p.plan, p.plan.views, &p.trail, p.number, from.Messages)
		if err != nil {
			return err
		}
		if applied.counts.Written > 0 {
			consumer.Note(ctx, func(ctx context.Context) error { return p.Ledger.NoteApplied(ctx, applied.newest, time.Now()) })
		}
		consumer.Note(ctx, func(ctx context.Context) error { return p.Ledger.AddTotals(ctx, applied.counts) })
		p.head, p.waiting, p.newest = from.Next, from.Behind, later(p.newest, applied.newest)
	}
	return p.Store.SaveProgress(ctx, p.part, p.progress())
}

// progress is what status and the watermark go by.
func (p *partition) progress() features.Progress {
	progress := features.Progress{
		Offset: p.head, TopicID: p.topicID, Epoch: p.epoch, Columns: p.plan.columns, Gap: p.gap, Newest: p.newest,
		Behind: p.waiting,
	}
	for column, offset := range p.lagging {
		progress.Offset, progress.Head = min(progress.Offset, offset), p.head
		if p.plan.serves(column) {
			progress.Newest, progress.Behind = p.reached, true
		}
	}
	return progress
}

// mark is what the store holds, if it has lost nothing of the trail.
func (p *partition) mark() features.Mark {
	mark := features.Mark{Epoch: p.epoch, Offsets: map[string]int64{}, Newest: p.newest}
	for _, column := range p.plan.columns {
		mark.Offsets[column] = p.head
	}
	if len(p.lagging) > 0 {
		maps.Copy(mark.Offsets, p.lagging)
		mark.Newest = p.reached
	}
	return mark
}

// checkpoint stores the mark or, if the store has lost writes, starts a backfill of them.
func (p *partition) checkpoint(ctx context.Context) error {
	if err := p.setMark(ctx, p.trail, p.mark()); !errors.Is(err, errLostWrites) {
		return err
	}
	// The broken trail stays until the backfill is set, so that no mark can pass over the loss.
	trail := features.NewTrail(p.part)
	mark, err := p.Store.OpenTrail(ctx, trail)
	if err != nil {
		return err
	}
	least, found := p.least(mark)
	if !found || mark.Epoch != p.epoch {
		return fmt.Errorf("%w: the store has lost all that it had of %s", consumer.ErrRestart, p.part)
	}
	b, err := p.backfillFrom(ctx, p.plan, mark)
	if err != nil {
		return err
	}
	p.log.WarnContext(ctx, "the store has lost writes, so events are read again", "part", p.part, "from", least, "until", p.head)
	p.trail, p.backfill = trail, b
	return nil
}
