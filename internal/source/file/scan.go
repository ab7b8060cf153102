package file

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// readsPerPage makes planning yield an empty page for about each MiB of text.
const readsPerPage = 16

// partsPerCall is how many parts a scan lists, on average, each time that it goes on.
const partsPerCall = 100

var errStopped = errors.New("the caller stopped the scan")

// scan is one call of Feed.Scan.
type scan struct {
	source *Source
	// reader plans and reads the source's inputs.
	reader source.Source
	want   source.Want
	yield  func(*source.Page, error) bool

	// id is empty for a scan that is not resumed.
	id string
	at place
	// blank is what every page of the current input starts from.
	blank   source.Page
	stopped bool
}

func (s *scan) run(ctx context.Context, q source.Query) (err error) {
	if s.at, err = decodePlace(q.After); err != nil {
		return err
	}
	s.identify(q)
	if !s.source.spec.Incremental {
		return s.read(ctx, func() (in source.Input, err error) {
			if err := unpack(q.Head.Detail, &in); err != nil {
				return in, err
			}
			return in, s.source.Verify(ctx, in)
		})
	}
	var chosen folders
	if err := unpack(q.Head.Detail, &chosen); err != nil {
		return err
	}
	for ; s.at.input < len(chosen.Names); s.at = (place{input: s.at.input + 1}) {
		if err := s.read(ctx, func() (source.Input, error) { return s.source.reopen(ctx, chosen, s.at.input) }); err != nil {
			return err
		}
	}
	return nil
}

// identify names a sync's scan, which has the same settings, head and Future in all its calls. No other scan is resumed.
func (s *scan) identify(q source.Query) {
	if settings, err := json.Marshal(s.source.spec); err == nil && !q.Snapshot && !q.Future.IsZero() {
		s.id = fmt.Sprint(q.Future.UnixNano(), xxh3.Hash128(settings), xxh3.Hash128(q.Head.Detail))
	}
}

func (s *scan) passKey() string { return fmt.Sprint(s.id, s.at.input, xxh3.Hash128(s.at.plan)) }

// read yields what is left of one input, which is at least one page, and then verifies it.
func (s *scan) read(ctx context.Context, find func() (source.Input, error)) (err error) {
	p := paused.take(s.passKey())
	if p == nil {
		if p, err = s.begin(ctx, find); err != nil {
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
	return s.source.Verify(ctx, p.plan.Input)
}

func (s *scan) begin(ctx context.Context, find func() (source.Input, error)) (*pass, error) {
	in, err := find()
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
	if p.unverified*partsPerCall >= len(in.Parts) || p.current() >= len(p.plan.Shards) {
		p.unverified = 0
		return s.source.Verify(ctx, in)
	}
	return s.source.files.Visit(ctx, in.Parts[p.plan.Shards[p.current()].Part], nil, func(*table.File) error { return nil })
}

func (s *scan) planOnce(ctx context.Context, in source.Input) (plan source.Plan, err error) {
	if len(s.at.plan) > 0 {
		err = unpack(s.at.plan, &plan)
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
	s.at.plan, err = pack(saved)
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
		planned, failure = s.reader.Plan(ctx, in, s.want, func(int64) {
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
	if err := p.seek(ctx, s.reader, s.at); err != nil {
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
	if s.stopped = !s.yield(&page, nil); s.stopped {
		return errStopped
	}
	return nil
}
