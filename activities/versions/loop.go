package versions

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"feeder/activities/step"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/store/redis/ledger"
)

// A sink collects checked rows for one write to a target. The loop fills one
// while it writes another, so a sink is used by one goroutine at a time.
type sink interface {
	// Add must copy what it needs of the row's Values.
	Add(row record.Row)
	// Full reports whether there is enough for an efficient write.
	Full() bool
	// Write returns once the target has acknowledged every row, and leaves the sink empty.
	Write(ctx context.Context) error
}

// maxChunkLetters bounds a chunk of an input that has next to no good rows.
const maxChunkLetters = 1024

// largeRow is the size from which a row is written before the next is read.
const largeRow = 4 << 20

// loadLoop reads, batches, checks, writes and checkpoints a run of shards.
type loadLoop struct {
	source    source.Source
	plan      source.Plan
	inspector *inspector
	newSink   func() sink
	commit    commit
	report    func(receipt.Progress)
}

// A chunk is what one write holds, and what may be committed once it is acknowledged.
type chunk struct {
	sink     sink
	progress ledger.Progress
}

// run takes shards first to end-1 from where the checkpoint left off.
func (l *loadLoop) run(ctx context.Context, first, end int, from ledger.Checkpoint) error {
	filled, emptied := make(chan chunk), make(chan sink, 2)
	emptied <- l.newSink()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for c := range filled {
			if err := c.sink.Write(ctx); err != nil {
				return err
			}
			if err := l.commit(ctx, c.progress); err != nil {
				return err
			}
			emptied <- c.sink
		}
		return nil
	})
	group.Go(func() error {
		defer close(filled)
		f := filler{loadLoop: l, filled: filled, emptied: emptied, resumeAfter: from.Position}
		f.chunk = chunk{sink: l.newSink(), progress: ledger.Progress{Checkpoint: from}}
		return f.fill(ctx, first, end)
	})
	return group.Wait()
}

// filler is the reading half of the loop.
type filler struct {
	*loadLoop
	filled      chan<- chunk
	emptied     chan sink
	resumeAfter int64
	chunk       chunk
}

func (f *filler) fill(ctx context.Context, first, end int) error {
	for done := f.chunk.progress.Checkpoint.Tally.Read(); first < end && done >= f.plan.Shards[first].Rows; first++ {
		done -= f.plan.Shards[first].Rows
	}
	for batch, err := range source.Batches(ctx, f.source, f.plan, first, end) {
		if err != nil {
			return err
		}
		reached := f.inspector.inspect(batch, f.resumeAfter, &f.chunk)
		f.report(receipt.Progress{Doing: f.plan.Locate(reached), Rows: f.chunk.progress.Checkpoint.Tally.Read()})
		switch {
		case endsWithLargeRow(batch):
			err = f.settle(ctx)
		case f.chunk.sink.Full() || len(f.chunk.progress.DeadLetters) >= maxChunkLetters:
			err = f.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
	return f.flush(ctx)
}

// endsWithLargeRow need look no further, since a large row ends its batch.
func endsWithLargeRow(batch *source.Batch) bool {
	return len(batch.Rows) > 0 && batch.Rows[len(batch.Rows)-1].Size() >= largeRow
}

// settle writes the chunk and frees its memory. Go would let the heap double first, and a worker may have several such rows in hand.
func (f *filler) settle(ctx context.Context) error {
	if err := f.flush(ctx); err != nil {
		return err
	}
	select {
	case written := <-f.emptied:
		f.emptied <- written
	case <-ctx.Done():
		return ctx.Err()
	}
	runtime.GC()
	return nil
}

// flush hands the chunk to the writer, and starts the next once the one before is written.
func (f *filler) flush(ctx context.Context) error {
	next := f.chunk.progress.Checkpoint
	next.Tally = next.Tally.Clone()
	select {
	case f.filled <- f.chunk:
		f.chunk = chunk{sink: <-f.emptied, progress: ledger.Progress{Checkpoint: next}}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A job is a version and the input that it is made from.
type job struct {
	version *catalog.Version
	source  source.Source
	plan    source.Plan
}

// A commit is called after each write, in order.
type commit func(context.Context, ledger.Progress) error

func commitNothing(context.Context, ledger.Progress) error { return nil }

func newLoop(a *step.Attempt, j job, newSink func() sink, commit commit) (*loadLoop, error) {
	k := kindOf(a)
	inspector, err := newInspector(a.Pipeline, j.plan, j.version, k.rule(j.version), k.sampler(j.plan, j.version))
	return &loadLoop{source: j.source, plan: j.plan, inspector: inspector, newSink: newSink, commit: commit, report: a.Report}, err
}

// scan gives take each valid row of a whole input, in order. It must copy what it needs of the Values.
func scan(ctx context.Context, a *step.Attempt, j job, commit commit, take func(record.Row)) error {
	loop, err := newLoop(a, j, func() sink { return rowFunc(take) }, commit)
	if err != nil {
		return err
	}
	return loop.run(ctx, 0, len(j.plan.Shards), ledger.Checkpoint{})
}

// A rowFunc is a sink that deals with each row at once.
type rowFunc func(record.Row)

func (f rowFunc) Add(row record.Row) { f(row) }

func (rowFunc) Full() bool { return false }

func (rowFunc) Write(context.Context) error { return nil }
