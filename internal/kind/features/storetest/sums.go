package storetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
)

func (s scenario) sumAcrossSwitch() {
	s.release(s.bounded("v1", summing(hour(0))), Row("k", 100))
	s.apply("aa", increment("k", "before", 5, hour(24).Add(-1), hour(24)), increment("k", "at", 3, hour(24), hour(24)))
	s.watching("k", func(text string) bool { return text == `{"n":108}` }, func() {
		for round := range 5 {
			id := fmt.Sprint("v2-", round)
			s.Must(s.CommitBatchUpdate(s.ctx, s.fill(s.bounded(id, summing(hour(24))), []record.Row{Row("k", 105)})))
			s.Must(s.Settle(s.ctx, id, 1))
			s.Must(s.Retire(s.ctx, 0))
			s.tidy(time.Time{})
			s.want("k", `{"n":108}`)
			s.RollBack("v1")
			s.want("k", `{"n":108}`)
		}
	})
}

func (s scenario) repeats() {
	b := summing(hour(0))
	b.Sum = append(b.Sum, "added")
	s.release(s.bounded("v1", b), Row("k", 100))
	e := increment("k", "one", 1, hour(1), hour(1))
	s.apply("arra", e, e, increment("k", "one", 1, hour(1), hour(2)), increment("new", "one", 7, hour(1), hour(1)))
	s.want("k", `{"n":101,"added":0}`)
	s.want("new", `{"n":7,"added":0}`)
	s.want("other", "absent")

	e.Sums = append(e.Sums, cell("added", 2))
	s.apply("ar", e, e)
	var events []features.Event
	for i := range 450 {
		events = append(events, increment("k", fmt.Sprint(i), 2, hour(1), hour(1)))
	}
	s.Must(errors.Join(together(4, func(int) error { return s.send(events...) })...))
	s.want("k", `{"n":1001,"added":2}`)
	counts, err := s.CountEvents(s.ctx)
	s.Must(err)
	if want := []features.BucketCount{{Bucket: e.Bucket, Events: 452}}; !slices.Equal(counts, want) {
		s.T.Errorf("counted %v, want %v", counts, want)
	}
}

// The job covers until 24:00, and saw what had arrived by 26:00.
func (s scenario) lateEvents() {
	s.release(s.bounded("v0", summing(hour(0))), Row("k", 100))
	s.tidy(time.Time{})
	s.apply("aaa", increment("k", "seen", 1, hour(23), hour(26).Add(-1)), increment("k", "late", 10, hour(23), hour(26)),
		increment("k", "next", 1000, hour(24), hour(25)))
	s.want("k", `{"n":1111}`)
	for _, id := range []string{"v1", "v2"} {
		s.release(s.bounded(id, summing(hour(24))), Row("k", 101))
		s.tidy(time.Time{})
		s.want("k", `{"n":1101}`)
	}
	s.release(s.bounded("v3", compensating(hour(24), hour(26))), Row("k", 101))
	s.tidy(time.Time{})
	s.want("k", `{"n":1111}`)
	s.RollBack("v2")
	s.want("k", `{"n":1101}`)
}

func (s scenario) badBoundaries() {
	begin := func(b *catalog.Boundary, want fault.Kind) {
		s.T.Helper()
		s.WantKind(s.BeginBatchUpdate(s.ctx, s.bounded("bad", b)), want)
	}
	begin(summing(time.Time{}), fault.Config)
	begin(compensating(hour(24), time.Time{}), fault.Config)
	begin(summing(hour(24).Add(time.Minute)), fault.Refused)
	begin(summing(hour(24).Add(1)), fault.Refused)
	begin(compensating(hour(24), hour(26).Add(time.Second)), fault.Refused)

	// A first candidate fixes no floor.
	s.fill(s.bounded("held", summing(hour(48))), nil, checks.Finding{Failed: true})
	s.tidy(time.Time{})
	s.release(s.bounded("v1", compensating(hour(24).Add(span), hour(26))))
	coarse := summing(hour(48))
	coarse.Bucket = time.Hour
	begin(coarse, fault.Config)
	s.tidy(time.Time{})
	begin(summing(hour(24)), fault.Refused)
	begin(compensating(hour(25), hour(25)), fault.Refused)

	// What has been swept stays so when no version compensates any more.
	s.release(s.bounded("v2", summing(hour(25))))
	s.release(s.bounded("v3", summing(hour(25))))
	s.tidy(time.Time{})
	begin(compensating(hour(25), hour(25)), fault.Refused)
	if s.Now().Find("bad") != nil {
		s.T.Error("a refused version is in the catalog")
	}
}

func (s scenario) horizon() {
	b := summing(hour(0))
	b.Latest = []string{"last"}
	s.release(s.bounded("v1", b), Row("k", 100))
	old, edge := increment("k", "old", 1, hour(2).Add(-1), hour(2)), increment("k", "edge", 10, hour(2), hour(2))
	s.apply("aa", old, edge)
	before := s.entries()
	for _, horizon := range []time.Time{hour(2).Add(time.Minute), hour(1), {}} {
		if kept := s.tidy(horizon); !kept.Horizon.Equal(hour(2)) {
			s.T.Errorf("after raising it to %v the horizon is %v", horizon, kept.Horizon)
		}
	}
	s.wantEntries(before - 2) // its id, and its arrival in the next bucket
	old.Latest = []features.Cell{cell("last", 7)}
	s.apply("hr", old, edge)
	s.want("k", `{"n":111,"last":7}`)
}

func (s scenario) overflow() {
	s.release(s.bounded("v1", summing(hour(0))), Row("wide", 1))
	at := hour(1)
	one := increment("int", "one", 1, at, at)
	s.apply("aoo", increment("int", "most", math.MaxInt64, at, at), one, one)
	s.want("int", `{"n":9223372036854775807}`)
	s.apply("aa", increment("int", "less", -5, at, at), one)
	s.want("int", `{"n":9223372036854775803}`)
	s.apply("a", increment("wide", "most", math.MaxInt64, at, at))
	s.wantRefused("wide")
	s.apply("a", increment("wide", "back", -3, hour(2), hour(2)))
	s.want("wide", `{"n":9223372036854775805}`)
	s.apply("aa", increment("low", "1", math.MinInt64, at, at), increment("low", "2", -1, hour(2), hour(2)))
	s.wantRefused("low")

	float := func(key, id string, delta float64) features.Event {
		e := event(key, id, at, at)
		e.Sums = []features.Cell{{Column: "n", Value: record.FloatValue(delta)}}
		return e
	}
	s.apply("aa", float("whole", "1", 2), float("half", "1", 0.5))
	s.want("whole", `{"n":2}`)
	s.wantRefused("half")

	v := s.bounded("v2", summing(hour(0)))
	v.Schema = record.Schema{{Name: "n", Type: record.Float}}
	s.release(v)
	s.apply("aooo", float("huge", "1", 1e308), float("huge", "2", 1e308), float("huge", "3", math.Inf(-1)), float("huge", "4", math.NaN()))
	s.want("huge", `{"n":1e+308}`)
	next := float("huge", "5", 1e308)
	next.Bucket = catalog.BucketOf(hour(2), hour(2), span)
	s.apply("a", next)
	s.wantRefused("huge")
	s.apply("aaaa", float("tiny", "1", 1e-30), float("tiny", "2", 1e-30), float("mixed", "1", 0.5), increment("mixed", "2", 2, at, at))
	s.want("tiny", `{"n":2e-30}`)
	s.want("mixed", `{"n":2.5}`)
}

func (s scenario) wantRefused(key string) {
	s.T.Helper()
	const column = "n"
	got, err := features.Get(s.ctx, s.Store, []string{"another", key})
	s.Must(err)
	if value := got.Entities[1].Values[got.Schema.Index(column)]; !value.IsNull() || len(got.Refused) != 1 || got.Refused[1][column] == "" {
		s.T.Errorf("key %q: %s is %s, and the refusals are %v", key, column, value, got.Refused)
	}
}

// The job saw the original, which arrived before 26:00, but the producer's repeats are applied first.
func (s scenario) repeatBeforeOriginal() {
	s.release(s.bounded("v0", summing(hour(0))), Row("k", 100))
	s.release(s.bounded("v1", compensating(hour(24), hour(26))), Row("k", 101))
	delivery := func(arrival int) features.Event { return increment("k", "seen", 1, hour(23), hour(arrival)) }
	s.apply("aar", delivery(28), increment("k", "late", 10, hour(23), hour(28)), delivery(27))
	s.want("k", `{"n":112}`)
	s.apply("rrr", delivery(23), delivery(28), delivery(23))
	s.want("k", `{"n":111}`)
	counts, err := s.CountEvents(s.ctx)
	s.Must(err)
	if len(counts) != 2 || counts[0].Events != 1 || counts[1].Events != 1 {
		s.T.Errorf("counted %v, want one event in each of two buckets", counts)
	}
	s.RollBack("v0")
	s.want("k", `{"n":111}`)

	s.release(s.bounded("v2", summing(hour(48))))
	s.release(s.bounded("v3", summing(hour(72))))
	s.tidy(time.Time{})
	s.wantEntries(0)
}

func (s scenario) sweeps() {
	const daily = 6000
	var steady int
	for day := range 5 {
		cut := hour(24 * day)
		s.release(s.bounded(fmt.Sprint("v", day), summing(cut)), Row("hot", int64(day*daily)))
		events := []features.Event{increment(fmt.Sprint("cold", day), "id", 1, cut, cut)}
		for i := range daily {
			at := cut.Add(time.Duration(i) * 100 * time.Millisecond)
			events = append(events, increment("hot", fmt.Sprint(day, i), 1, at, at))
		}
		s.Must(s.send(events...))
		s.tidy(time.Time{})
		s.want("hot", fmt.Sprintf(`{"n":%d}`, (day+1)*daily))
		changes, err := s.ReadRealtime(s.ctx, []string{"hot"}, nil)
		s.Must(err)
		if got, want := len(changes.Entities[0].Increments), 2*min(day+1, 2); got != want {
			s.T.Errorf("day %d: the hot key has %d increments, want one for each of %d buckets", day, got, want)
		}
		// Two days' keys may or may not share a count.
		entries := s.entries()
		if day == 1 {
			steady = entries + 2
		} else if day > 1 && entries > steady {
			s.T.Errorf("day %d: events take %d entries, up from %d", day, entries, steady)
		}
	}
	s.RollBack("v3")
	s.want("hot", fmt.Sprintf(`{"n":%d}`, 5*daily))
	s.want("cold3", `{"n":1}`)
	s.release(s.bounded("v5", summing(hour(24*5))))
	s.release(s.bounded("v6", summing(hour(24*6))))
	s.tidy(time.Time{})
	s.wantEntries(0)
}

// delayed is a view that something overtakes between a pin and the read of its events.
type delayed struct {
	features.View
	meanwhile func()
}

func (d delayed) ReadRealtime(ctx context.Context, keys, recent []string) (features.Changes, error) {
	d.meanwhile()
	return d.View.ReadRealtime(ctx, keys, recent)
}

func (s scenario) sweptReader() {
	s.release(s.bounded("v1", summing(hour(0))), Row("k", 100))
	s.apply("a", increment("k", "id", 8, hour(1), hour(1)))
	got, err := features.Get(s.ctx, delayed{s.Store, sync.OnceFunc(func() {
		s.release(s.bounded("v2", summing(hour(24))), Row("k", 108))
		s.release(s.bounded("v3", summing(hour(48))), Row("k", 108))
		s.tidy(time.Time{})
	})}, []string{"k"})
	s.Must(err)
	if text := shown(got)[0]; text != `{"n":108}` {
		s.T.Errorf("version %s gave %s", got.Version.ID, text)
	}
}
