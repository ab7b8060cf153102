package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
)

func (s scenario) wantError(err, want error) {
	s.T.Helper()
	if !errors.Is(err, want) {
		s.T.Errorf("got %v, want %v", err, want)
	}
}

func (s scenario) wantNotFound(keys ...string) {
	s.T.Helper()
	got, err := dataset.Get(s.ctx, s.Store, keys)
	s.Must(err)
	for i, key := range keys {
		if got.Entities[i].Found {
			s.T.Errorf("found key %q: %+v", key, got.Entities[i])
		}
	}
}

func (s scenario) wantGone(id string) {
	s.T.Helper()
	_, err := s.Read(s.ctx, id, []string{"0", "absent"})
	s.wantError(err, dataset.ErrVersionGone)
	_, err = s.Count(s.ctx, id)
	s.wantError(err, dataset.ErrVersionGone)
	if left := s.leftovers(id); len(left) > 0 || s.Now().Find(id) != nil {
		s.T.Errorf("version %s is still in the catalog, or has left %q", id, left)
	}
}

func (s scenario) unseenUntilCommit() {
	first := s.Load("v1", Rows(3, 1))
	_, err := dataset.Get(s.ctx, s.Store, []string{"0"})
	s.wantError(err, dataset.ErrNothingLive)
	s.Must(s.CommitBatchUpdate(s.ctx, first))

	held := s.Load("v2", Rows(3, 11), checks.Finding{Check: "schema", Failed: true})
	s.WantKind(s.CommitBatchUpdate(s.ctx, held), fault.Refused)
	s.WantLive("v1", Rows(3, 1))
	held.Approved = true
	s.Must(s.CommitBatchUpdate(s.ctx, held))
	s.WantLive("v2", Rows(3, 11))
}

// The version expects one row, so that a store which splits by size gets them all in one place.
func (s scenario) retriedBatches() {
	rows := Rows(9001, 1)
	s.Begin("v1", 1)
	s.WantHolds("v1", nil, 0)
	for _, batch := range [][]record.Row{rows[:999], rows[:1000], rows[500:1501], nil, rows, rows[9000:]} {
		s.Must(s.Write("v1", batch...))
	}
	s.WantHolds("v1", rows, 0)
}

func (s scenario) duplicatesInEveryOrder() {
	const low, middle, high = 255, 256, 1<<40 - 1
	orders := [][]int64{
		{low, middle, high}, {low, high, middle}, {middle, low, high}, {middle, high, low}, {high, low, middle},
		{high, middle, low},
	}
	for n, order := range orders {
		for size := 1; size <= len(order); size++ {
			id := fmt.Sprintf("order%d-size%d", n, size)
			rows := []record.Row{Row("k", order[0]), Row("k", order[1]), Row("k", order[2]), Row("other", 1)}
			s.Begin(id, len(rows))
			for range 2 {
				for batch := range slices.Chunk(rows, size) {
					s.Must(s.Write(id, batch...))
				}
				s.WantHolds(id, []record.Row{Row("k", high), Row("other", 1)}, 2)
			}
			count, err := s.Count(s.ctx, id)
			s.Must(err)
			if example := count.Example; example.Key != "k" || example.Position != low && example.Position != middle {
				s.T.Errorf("%s: the example %+v is not a row that gave way", id, example)
			}
		}
	}
}

func together(n int, do func(i int) error) []error {
	var wg sync.WaitGroup
	errs := make([]error, n)
	for i := range errs {
		wg.Go(func() { errs[i] = do(i) })
	}
	wg.Wait()
	return errs
}

func (s scenario) concurrentWriters() {
	const writers, keys = 4, 500
	s.Begin("v1", writers*keys)
	s.Must(errors.Join(together(2*writers, func(i int) error { return s.Write("v1", Rows(keys, int64(i%writers*keys))...) })...))
	s.WantHolds("v1", Rows(keys, (writers-1)*keys), (writers-1)*keys)
}

func (s scenario) resumedLoad() {
	rows := Rows(600, 1)
	first := s.Begin("v1", len(rows))
	s.Must(s.Write("v1", rows[:400]...))
	s.Begin("v1", len(rows))
	s.Must(s.Write("v1", rows[400:]...))

	s.WantKind(s.BeginBatchUpdate(s.ctx, first), fault.Superseded)
	s.Must(s.Discard(s.ctx, "v1", first.Turn))
	s.Must(s.Retire(s.ctx, 0))
	s.WantHolds("v1", rows, 0)
}

func (s scenario) writeAfterSeal() {
	s.Begin("v1", 1000)
	s.Must(s.Write("v1", Rows(2, 1)...))
	for range 2 {
		s.Must(s.Seal(s.ctx, "v1"))
		s.Begin("v1", 1000)
		s.WantKind(s.Write("v1", Rows(100, 50)...), fault.Superseded)
		// A resumed task that has nothing left to do still flushes.
		s.Must(s.Write("v1"))
		s.WantHolds("v1", Rows(2, 1), 0)
	}
}

func (s scenario) writeAfterRetire() {
	v := s.Begin("v1", 1000)
	s.Must(s.Write("v1", append(Rows(100, 1), Row("0", 200))...))
	if len(s.leftovers("v1")) == 0 {
		s.T.Fatal("Leftovers does not see a version that is there")
	}
	s.Must(s.Discard(s.ctx, "v1", v.Turn))
	s.Must(s.Retire(s.ctx, 0))
	s.WantKind(s.Write("v1", Rows(100, 300)...), fault.Superseded)
	_ = s.Seal(s.ctx, "v1") // refused or not, it must make nothing
	s.wantGone("v1")

	s.WantKind(s.Write("never-begun", Row("0", 1)), fault.Superseded)
	s.wantGone("never-begun")
}

func (s scenario) oldVersionsGo() {
	s.Publish("v1", Rows(2, 1))
	s.Publish("v2", Rows(1, 11))
	s.wantNotFound("1")
	s.Begin("abandoned", 1)
	s.Publish("v3", Rows(1, 21))
	s.wantGone("v1")
	s.wantGone("abandoned")
	s.WantHolds("v2", Rows(1, 11), 0)
}

// overtaken is a view whose first pin is out of date by the time that it is used.
type overtaken struct {
	dataset.View
	meanwhile func()
}

func (o overtaken) Live(ctx context.Context) (*catalog.Version, error) {
	defer o.meanwhile()
	return o.View.Live(ctx)
}

func (s scenario) readerPinsAgain() {
	s.Publish("v1", Rows(3, 1))
	got, err := dataset.Get(s.ctx, overtaken{s.Store, sync.OnceFunc(func() {
		s.Publish("v2", Rows(3, 11))
		s.Publish("v3", Rows(3, 21))
	})}, Keys(Rows(3, 1)))
	s.Must(err)
	if got.Version.ID != "v3" {
		s.T.Errorf("read version %s, want v3", got.Version.ID)
	}
	s.wantEntities(got.Entities, Rows(3, 21))
}

func (s scenario) oddKeys() {
	var rows []record.Row
	for i, key := range []string{
		"{a}", "{", "}", "a:b", `a\:b`, "*", " ", "a\r\nb", "\x00", "é", "e\u0301", "用户", "007", "7", "7.0",
		"9007199254740992", "9007199254740993", "open", strings.Repeat("k", record.MaxKeyBytes),
	} {
		rows = append(rows, Row(key, int64(i)))
	}
	s.Publish("v1", rows)
	s.WantHolds("v1", rows, 0)
	s.WantLive("v1", append(rows, rows[0]))
	s.wantNotFound("", "a", "07", "9007199254740994")
}

func (s scenario) rollback() {
	s.Publish("v1", Rows(3, 1))
	v := s.Candidate("v2", 1)
	v.Schema = record.Schema{{Name: "name", Type: record.String}, {Name: "seen", Type: record.Bool}}
	rows := []record.Row{{Key: "0", Position: 1, Values: []record.Value{record.StringValue("x"), {}}}}
	s.Must(s.BeginBatchUpdate(s.ctx, v))
	s.Must(s.Write("v2", rows...))
	s.Must(s.Seal(s.ctx, "v2"))
	s.Must(s.Record(s.ctx, "v2", v.Turn, catalog.Review{}))
	s.Must(s.CommitBatchUpdate(s.ctx, catalog.Commit{Version: "v2", Turn: v.Turn}))
	s.WantLive("v2", rows)

	inFlight := s.Load("v3", Rows(3, 21))
	s.RollBack("v1")
	s.WantKind(s.CommitBatchUpdate(s.ctx, inFlight), fault.Superseded)
	s.WantKind(s.CommitBatchUpdate(s.ctx, s.Load("v4", Rows(3, 31))), fault.Refused)
	s.WantLive("v1", Rows(3, 1))
}

func (s scenario) switchBack() {
	giveUp := func(id string) {
		req := s.Load(id, Rows(3, 11))
		s.Must(s.CommitBatchUpdate(s.ctx, req))
		s.WantLive(id, Rows(3, 11))
		s.Must(s.Discard(s.ctx, id, req.Turn))
	}
	giveUp("v1")
	_, err := s.Live(s.ctx)
	s.wantError(err, dataset.ErrNothingLive)

	s.Publish("v2", Rows(3, 1))
	giveUp("v3")
	s.WantLive("v2", Rows(3, 1))
}

// All candidates share a turn, so that only the generation can tell them apart.
func (s scenario) concurrentCommits() {
	const rivals = 8
	id := func(i int) string { return fmt.Sprint("v", i) }
	v := s.Candidate("", 1)
	for i := range rivals {
		v.ID = id(i)
		s.Must(s.BeginBatchUpdate(s.ctx, v))
		s.Must(s.Write(v.ID, Row("k", int64(i))))
		s.Must(s.Seal(s.ctx, v.ID))
		s.Must(s.Record(s.ctx, v.ID, v.Turn, catalog.Review{}))
	}
	errs := together(rivals, func(i int) error { return s.CommitBatchUpdate(s.ctx, catalog.Commit{Version: id(i), Turn: v.Turn}) })
	winner := slices.Index(errs, nil)
	s.WantLive(id(winner), []record.Row{Row("k", int64(winner))})
	for _, err := range slices.Delete(errs, winner, winner+1) {
		s.WantKind(err, fault.Superseded)
	}
	if generation := s.Now().Generation; generation != 1 {
		s.T.Errorf("generation %d, want 1", generation)
	}
}
