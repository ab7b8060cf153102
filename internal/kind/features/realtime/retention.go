package realtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/kind/features"
)

// offsetAt returns the first offset from a time on, within the claim.
func (c Consumer) offsetAt(ctx context.Context, claim kafka.Claim, t time.Time) (int64, error) {
	if t.Before(earliestEvent) {
		return claim.Oldest, nil
	}
	offset, err := c.Topic.Client.OffsetAt(ctx, c.Topic.Name, claim.Partition, t)
	return min(max(offset, claim.Oldest), claim.End), err
}

// firstOffset returns where a partition is read from for a column that has none of it.
func (c Consumer) firstOffset(ctx context.Context, p *plan, claim kafka.Claim) (int64, error) {
	offset, err := c.offsetAt(ctx, claim, p.from.Add(-clockSlack))
	if err != nil || offset == claim.Oldest || !p.needsEveryEvent() {
		return offset, err
	}
	// A search by time finds only what compaction has left, so a hole may lie just before the offset.
	before, err := c.Topic.Client.Peek(ctx, c.Topic.Name, claim.Partition, offset-1, 1)
	if err != nil {
		return 0, err
	}
	return offset, c.noteCompaction(ctx, p, claim.Partition, before)
}

// noteCompaction alerts if compaction has removed messages from among these that the live baseline may lack.
func (c Consumer) noteCompaction(ctx context.Context, p *plan, partition int32, messages []kafka.Message) error {
	i := slices.IndexFunc(messages, func(m kafka.Message) bool { return m.AfterCompacted && !m.Time.Before(p.live.Review.Covers) })
	if i < 0 || !p.needsEveryEvent() {
		return nil
	}
	message := fmt.Sprintf("compaction has removed messages of %s before offset %d, "+
		"so events may be missing until a baseline covers the time of this alert; "+
		"set the topic's cleanup.policy to delete, or raise its min.compaction.lag.ms", c.Topic.Part(partition), messages[i].Offset)
	return c.Ledger.RaiseGap(ctx, message, time.Now().UTC())
}

// noteOtherSources alerts if the parts of a source that is no longer read had events which the live baseline lacks.
func (w *Writer) noteOtherSources(ctx context.Context, p *plan, others map[string]features.Progress) error {
	var newest time.Time
	for _, other := range others {
		newest = later(newest, other.Newest)
	}
	if newest.IsZero() || newest.Before(p.live.Review.Covers) {
		return nil
	}
	message := fmt.Sprintf("events come from %s, and an earlier source had some until %s; "+
		"any that were only there are missing until a baseline covers that time", w.Pipeline.Reading().Source, stamp(newest))
	return w.Ledger.RaiseGap(ctx, message, newest)
}

// noteDeletedTopic alerts, since nothing can tell whether the deleted topic had been read to its end.
func (c Consumer) noteDeletedTopic(ctx context.Context) error {
	message := c.Topic.Name + " was deleted and made anew, " +
		"so events that were still unread are missing until a baseline covers the time of this alert"
	return c.Ledger.RaiseGap(ctx, message, time.Now().UTC())
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// checkRetention comes before a partition is read from the cut. It fails if sums would
// lack events that Kafka has removed, and alerts if anything else might.
func (c Consumer) checkRetention(ctx context.Context, p *plan, claim kafka.Claim, progress features.Progress) error {
	if claim.Oldest == 0 {
		return nil
	}
	part, cut := c.Topic.Part(claim.Partition), p.live.Review.Covers
	atCut, err := c.offsetAt(ctx, claim, cut)
	if err != nil {
		return err
	}
	if progress.Gap.Oldest != claim.Oldest {
		progress.Gap = features.Gap{Oldest: claim.Oldest, Seen: time.Now().UTC()}
	}
	var (
		begun = len(progress.Columns) > 0
		// consumed says that what is gone had been read, if for fewer columns.
		consumed = begun && progress.Offset >= claim.Oldest
		// inBaseline says that all that is gone is from before the cut.
		inBaseline = atCut > claim.Oldest || !cut.Before(progress.Gap.Seen) || consumed && progress.Newest.Before(cut)
		sums       = p.live.Realtime.HasSums()
		lost       = fmt.Sprintf("Kafka keeps %s only from offset %d, which is after the baseline's cut, %s", part, claim.Oldest, stamp(cut))
	)
	switch {
	case sums && !inBaseline && !consumed && !c.Pipeline.Realtime.SkipGaps:
		refusal := fault.Refused.Errorf("%s, so sums would lack events; publish a later baseline, or accept that with realtime.on_gap: skip",
			lost)
		return errors.Join(refusal, c.Store.SaveProgress(ctx, part, progress))
	case begun && !consumed:
		lost = fmt.Sprintf("%s was applied up to offset %d, and Kafka keeps it only from %d", part, progress.Offset, claim.Oldest)
	case inBaseline || !sums:
		return nil
	}
	return c.Ledger.RaiseGap(ctx, lost+", so events may be missing until a baseline covers the time of this alert", progress.Gap.Seen)
}
