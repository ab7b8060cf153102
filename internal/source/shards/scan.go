// Package shards gives a driver that is a source.Source the Scan of a source.Feed: it reads shards in order, and goes on from any page.
package shards

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

// readsPerPage makes planning yield an empty page for about each MiB of text.
const readsPerPage = 16

// PartsPerCall is how many parts a scan lists, on average, each time that it goes on.
const PartsPerCall = 100

// Inputs are what a feed's Head has chosen to read, in order.
type Inputs struct {
	// Source plans, reads and verifies each input. Settings, which are its own, tell its scans from those of other sources.
	Source   source.Source
	Settings spec.Source
	Count    int
	// Find returns the ith input, and fails if it is no longer as Head saw it.
	Find func(ctx context.Context, i int) (source.Input, error)
	// Check fails if one part has changed.
	Check func(ctx context.Context, part source.Part) error
}

// scan is one call of Scan.
type scan struct {
	Inputs
	want  source.Want
	yield func(*source.Page) error

	// id is empty for a scan that is not resumed.
	id string
	at place
	// blank is what every page of the current input starts from.
	blank   source.Page
	stopped bool
}

// Scan emits all rows of the inputs, from q.After on. Positions start again with each input.
// It needs nothing from an earlier call, but is cheaper in the process that made that call.
func Scan(ctx context.Context, inputs Inputs, q source.Query, emit func(*source.Page) error) (err error) {
	s := scan{Inputs: inputs, want: q.Want, yield: emit}
	s.identify(q)
	s.at, err = decodePlace(q.After, inputs.Count)
	for ; err == nil && s.at.input < s.Count; s.at = (place{input: s.at.input + 1}) {
		err = s.read(ctx)
	}
	return err
}

// identify names a sync's scan, which has the same settings, head and Future in all its calls. No other scan is resumed.
func (s *scan) identify(q source.Query) {
	if settings, err := json.Marshal(s.Settings); err == nil && !q.Snapshot && !q.Future.IsZero() {
		s.id = fmt.Sprint(q.Future.UnixNano(), xxh3.Hash128(settings), xxh3.Hash128(q.Head.Detail))
	}
}

func (s *scan) passKey() string { return fmt.Sprint(s.id, s.at.input, xxh3.Hash128(s.at.plan)) }

// read yields what is left of one input, which is at least one page, and then verifies it.
func (s *scan) read(ctx context.Context) (err error) {
	p := paused.take(s.passKey())
	if p == nil {
		if p, err = s.begin(ctx); err != nil {
			return err
		}
	} else if err := s.recheck(ctx, p); err != nil {
		p.close()
		return err
	}
	s.blank = source.Page{Schema: p.plan.Schema, Locate: p.plan.Locate, Time: p.plan.Input.Partition}
	if err = s.emit(source.Batch{}); err == nil {
		err = s.readShards(ctx, p)
	}
	if s.stopped && s.id != "" && ctx.Err() == nil {
		paused.put(p)
		return err
	}
	p.close()
	if err != nil {
		return err
	}
	return s.Source.Verify(ctx, p.plan.Input)
}

func (s *scan) begin(ctx context.Context) (*pass, error) {
	in, err := s.Find(ctx, s.at.input)
	if err != nil {
		return nil, err
	}
	s.blank = source.Page{Schema: table.EmptySchema(s.want), Locate: func(int64) string { return in.Name }, Time: in.Partition}
	plan, err := s.planOnce(ctx, in)
	return &pass{key: s.passKey(), plan: plan}, err
}

// recheck fails if the part that a pass has open has changed. Each other part is checked when it is opened,
// so the whole input is listed only as often as keeps the cost of that in proportion.
func (s *scan) recheck(ctx context.Context, p *pass) error {
	in := p.plan.Input
	p.unverified++
	if p.unverified*PartsPerCall >= len(in.Parts) || p.current() >= len(p.plan.Shards) {
		p.unverified = 0
		return s.Source.Verify(ctx, in)
	}
	return s.Check(ctx, in.Parts[p.plan.Shards[p.current()].Part])
}

func (s *scan) planOnce(ctx context.Context, in source.Input) (plan source.Plan, err error) {
	if len(s.at.plan) > 0 {
		err = Unpack(s.at.plan, &plan)
		plan.Input = in
		return plan, err
	}
	if plan, err = s.planInView(ctx, in); err != nil {
		return source.Plan{}, err
	}
	if err := plan.CheckStatedRows(); err != nil {
		return source.Plan{}, err
	}
	// The input is left out, since the head leads to it again.
	saved := plan
	saved.Input = source.Input{}
	s.at.plan, err = Pack(saved)
	return plan, err
}

// planInView yields empty pages while the plan advances. Planning has a goroutine of its
// own because progress is reported from inside decoders, where a yield must not happen.
func (s *scan) planInView(ctx context.Context, in source.Input) (source.Plan, error) {
	ctx, cancel := context.WithCancel(ctx)
	advanced, done := make(chan struct{}), make(chan struct{})
	var planned source.Plan
	var failure error
	go func() {
		defer close(done)
		var reads atomic.Int64
		planned, failure = s.Source.Plan(ctx, in, s.want, func(int64) {
			if reads.Add(1)%readsPerPage == 0 {
				select {
				case advanced <- struct{}{}:
				case <-ctx.Done():
				}
			}
		})
	}()
	defer func() {
		cancel()
		<-done
	}()
	for {
		select {
		case <-done:
			return planned, failure
		case <-advanced:
			if err := s.emit(source.Batch{}); err != nil {
				return source.Plan{}, err
			}
		}
	}
}

// readShards yields what was dealt with before as empty pages.
func (s *scan) readShards(ctx context.Context, p *pass) error {
	if err := p.seek(ctx, s.Source, s.at); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.cancel)()
	for ctx.Err() == nil {
		batch, err := p.read()
		if batch == nil {
			return cmp.Or(ctx.Err(), err)
		}
		batch.Rows = slices.DeleteFunc(batch.Rows, func(r record.Row) bool { return r.Position <= s.at.position })
		batch.Rejects = slices.DeleteFunc(batch.Rejects, func(r source.Reject) bool { return r.Position <= s.at.position })
		s.at.shard, s.at.position = p.current(), max(s.at.position, p.position)
		if err := s.emit(*batch); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *scan) emit(batch source.Batch) error {
	page := s.blank
	page.Batch, page.Resume = batch, s.at.encode()
	err := s.yield(&page)
	s.stopped = err != nil
	return err
}
