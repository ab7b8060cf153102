package activities

import (
	"context"
	"fmt"
	"slices"
	"time"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// A pacer keeps one attempt's writes, made one at a time, to the pipeline's throttle.
type pacer struct {
	*session
	lastWrite ledger.Pace
}

// pacer returns nil if the pipeline has no throttle.
func (s *session) pacer() *pacer {
	if s.pipeline.Throttle.Every == 0 {
		return nil
	}
	return &pacer{session: s}
}

// write calls do once it is the turn of its rows.
func (p *pacer) write(ctx context.Context, rows int, do func(context.Context) error) error {
	limit := p.pipeline.Throttle
	wait, share, err := p.ledger.Reserve(ctx, limit.Every, rows, p.lastWrite)
	if err != nil {
		return err
	}
	// The wait has a known end, so it is no stall.
	for due := time.Now().Add(wait); wait > 0; wait = time.Until(due) {
		select {
		case <-time.After(min(wait, 250*time.Millisecond)):
		case <-ctx.Done():
			return ctx.Err()
		}
		progress := *p.last.Load()
		progress.Doing = fmt.Sprintf("writing at %.0f%% of throttle.rate", 100*share)
		p.report(progress)
	}
	start := time.Now()
	err = do(ctx)
	p.lastWrite = ledger.Quick
	if time.Since(start) > limit.Slow {
		p.lastWrite = ledger.Slow
	}
	return err
}

// writeDocuments is the index's Write, by the pipeline's throttle if it has one.
func (s *session) writeDocuments(ctx context.Context, index string, seq int64, docs []docstore.Document) (total docstore.Written, err error) {
	p, limit, show := s.pacer(), s.pipeline.Throttle, s.reportRows("writing")
	report := func(done int) {
		s.tries.reach(int64(done))
		show(done)
	}
	if p == nil {
		return s.index.Write(ctx, index, seq, docs, report)
	}
	if err := limit.Fits(int64(len(docs)), s.pipeline.BudgetFor(spec.StepWrite).Attempt, "budget.write.attempt"); err != nil {
		return total, err
	}
	for part := range slices.Chunk(docs, limit.Rows()) {
		err := p.write(ctx, len(part), func(ctx context.Context) error {
			written, err := s.index.Write(ctx, index, seq, part, func(done int) { report(total.Count() + done) })
			total.Append(written)
			return err
		})
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

func (s *session) fitsThrottle(v *catalog.Version) error {
	if s.pipeline.LoadsInFetch() {
		return s.pipeline.Throttle.Fits(v.Size.Rows, s.pipeline.BudgetFor(spec.StepFetch).Attempt, "budget.fetch.attempt")
	}
	return s.pipeline.Throttle.Fits(v.Size.Rows, s.pipeline.BudgetFor(spec.StepLoad).Total, "budget.load.total")
}

// paced makes the sinks of one loop write by the pipeline's throttle, if it has one.
func (s *session) paced(newSink func() sink) func() sink {
	p := s.pacer()
	if p == nil {
		return newSink
	}
	return func() sink { return &pacedSink{sink: newSink(), pacer: p} }
}

type pacedSink struct {
	sink
	pacer *pacer
	rows  int
}

func (p *pacedSink) Add(row record.Row) {
	p.sink.Add(row)
	p.rows++
}

func (p *pacedSink) Full() bool { return p.rows >= p.pacer.pipeline.Throttle.Rows() || p.sink.Full() }

func (p *pacedSink) Write(ctx context.Context) error {
	rows := p.rows
	p.rows = 0
	return p.pacer.write(ctx, rows, p.sink.Write)
}
