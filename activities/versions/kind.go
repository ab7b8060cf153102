package versions

import (
	"context"

	"feeder/activities/step"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// A kind is how a pipeline that publishes whole versions makes one, and proves it.
type kind interface {
	// describe completes a new version, given the input's first rows without their key columns. Live may be nil.
	describe(v *catalog.Version, in source.Input, first []record.Row, live *catalog.Version) error
	// rule returns what a row must pass beyond having a key, or nil. It is used by one goroutine.
	rule(v *catalog.Version) rowRule
	// load writes one task's shards. It may be repeated, and may run beside an attempt that was given up.
	load(ctx context.Context, job job, task LoadTask) (Loaded, error)
	// prove shows that the target holds what was loaded, and fills in the rest of load. A target that
	// differs is an error and not a finding, because approving it would publish a version known to have lost rows.
	prove(ctx context.Context, job job, load *checks.Load) (proof, error)
}

// A rowRule may rewrite a row's values to what the target will give back. If the row cannot
// be stored, it returns the column at fault and the end of a sentence about it.
type rowRule func(values []record.Value) (column int, problem string)

// A proof is what was read back from a target.
type proof struct {
	keys     int64
	findings checks.Findings
}

func kindOf(a *step.Attempt) kind {
	switch a.Pipeline.Kind {
	case spec.Vectors:
		return vectorsKind{a}
	case spec.Lists:
		return listsKind{a}
	default:
		return featuresKind{a}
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
	inspector, err := newInspector(a.Pipeline, j.plan, j.version, kindOf(a).rule(j.version))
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
