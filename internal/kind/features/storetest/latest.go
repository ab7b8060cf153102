package storetest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

func keeping(cut time.Time, latest ...string) *catalog.Boundary {
	return &catalog.Boundary{Served: spec.Served{Latest: latest}, Cut: cut}
}

func (s scenario) exactValues() {
	values := []record.Value{
		{},
		record.IntValue(0), record.IntValue(math.MinInt64), record.IntValue(1<<53 + 1), record.BoolValue(false),
		record.FloatValue(math.Copysign(0, -1)), record.FloatValue(math.NaN()), record.FloatValue(math.Inf(1)), record.Float32Value(0.1),
		record.StringValue(""), record.StringValue("\x00é"), record.TimeValue(time.Date(1, 1, 1, 0, 0, 0, 1, time.UTC)),
		record.ListValue(record.Int64, nil), record.ListValue(record.String, []record.Value{{}, record.StringValue("a")}),
	}
	v, e := s.bounded("v1", keeping(hour(0))), setting("streamed", hour(1))
	v.Schema = nil
	for i, value := range values {
		name := fmt.Sprint("c", i)
		v.Schema, v.Realtime.Latest = append(v.Schema, record.Column{Name: name, Type: value.Type()}), append(v.Realtime.Latest, name)
		e.Latest = append(e.Latest, features.Cell{Column: name, Value: value})
	}
	s.release(v, record.Row{Key: "loaded", Values: values})
	s.apply("a", e)
	got, err := features.Get(s.ctx, s.Store, []string{"loaded", "streamed"})
	s.Must(err)
	s.wantEntities(got.Entities, []record.Row{{Key: "loaded", Values: values}, {Key: "streamed", Values: values}})
}

func (s scenario) latestInEveryOrder() {
	s.release(s.bounded("v1", keeping(hour(0), "n")))
	for _, order := range [][]int64{{1, 2, 3}, {1, 3, 2}, {2, 1, 3}, {2, 3, 1}, {3, 1, 2}, {3, 2, 1}} {
		for way, send := range map[string]func([]features.Event) error{
			"singly":  func(e []features.Event) error { return errors.Join(s.send(e[0]), s.send(e[1]), s.send(e[2])) },
			"batched": func(e []features.Event) error { return s.send(e...) },
			"together": func(e []features.Event) error {
				return errors.Join(together(len(e), func(i int) error { return s.send(e[i]) })...)
			},
		} {
			key := fmt.Sprint(way, order)
			var events []features.Event
			for _, t := range order {
				events = append(events, setting(key, hour(1).Add(time.Duration(t)), cell("n", 10*t)))
			}
			s.Must(send(events))
			s.want(key, `{"n":30}`)
		}
	}
	newer := setting("k", hour(2), cell("n", 2))
	s.apply("asr", newer, setting("k", hour(1), cell("n", 1)), newer)
}

// The events differ only in their ids, so nothing but the store's own rule orders them.
func (s scenario) columnsChangeTogether() {
	s.release(s.bounded("v1", keeping(hour(0), "n", "twin")))
	alike := func(text string) bool {
		var n, twin int
		_, err := fmt.Sscanf(text, `{"n":%d,"twin":%d}`, &n, &twin)
		return text == "absent" || err == nil && n == twin
	}
	s.watching("k", alike, func() {
		for round := range 30 {
			s.Must(errors.Join(together(4, func(i int) error {
				e := setting("k", hour(1+round), cell("n", int64(4*round+i)), cell("twin", int64(4*round+i)))
				e.ID = fmt.Sprint(round, i)
				return s.send(e)
			})...))
		}
	})
}

func (s scenario) largeNumbers() {
	const big = 1 << 53
	b := summing(hour(0))
	b.Latest = []string{"version"}
	s.release(s.bounded("v1", b))
	even, odd := fmt.Sprint(big), fmt.Sprint(big+1)
	older, newer := setting(odd, hour(1), cell("version", big)), setting(odd, hour(1), cell("version", big+1))
	older.Sequence, newer.Sequence = big, big+1
	s.apply("as", newer, older)
	older.Key, newer.Key = even, even
	s.apply("aa", older, newer)
	s.apply("aaa", increment(odd, even, big, hour(1), hour(1)), increment(odd, odd, 1, hour(1), hour(1)),
		increment(even, even, big, hour(1), hour(1)))
	s.want(odd, `{"n":9007199254740993,"version":9007199254740993}`)
	s.want(even, `{"n":9007199254740992,"version":9007199254740993}`)
}

func (s scenario) latestAndBaseline() {
	s.release(s.bounded("v1", keeping(hour(0), "n", "extra")), Row("k", 1), Row("cleared", 1))
	cleared := features.Cell{Column: "n"}
	s.apply("aaa", setting("k", hour(1), cell("n", 2), cell("extra", 3)), setting("cleared", hour(1), cleared),
		setting("never", hour(1), cleared))
	s.want("k", `{"n":2,"extra":3}`)
	s.want("cleared", `{"n":null,"extra":null}`)
	s.want("never", "absent")

	v := s.bounded("v2", keeping(hour(2), "n", "extra"))
	v.Realtime.Types = map[string]record.Type{"extra": record.String}
	s.release(v, Row("k", 5))
	s.want("k", `{"n":5,"extra":"3"}`)
	s.apply("a", setting("k", hour(2), cell("n", 6), features.Cell{Column: "extra", Value: record.StringValue("x")}))
	s.want("k", `{"n":6,"extra":"x"}`)
	s.Publish("plain", Rows(1, 1))
	s.want("k", "absent")
}

func (s scenario) recentLists() {
	v := s.bounded("v1", &catalog.Boundary{Served: spec.Served{Recent: []spec.Recent{{Name: "seen", Max: 3}}}, Cut: hour(0)})
	v.Schema = record.Schema{{Name: "seen", Type: record.ListOf(record.Int64)}}
	baseline := record.ListValue(record.Int64, []record.Value{record.IntValue(9), record.IntValue(8)})
	s.release(v, record.Row{Key: "k", Values: []record.Value{baseline}})
	saw := func(value string, h int) features.Event { return sighting("k", "seen", value, hour(h)) }
	s.want("k", `{"seen":[9,8]}`)
	s.apply("aar", saw("1", 3), saw("8", 2), saw("1", 3))
	s.want("k", `{"seen":[1,8,9]}`)
	s.apply("aaas", saw("2", 4), saw("8", 6), saw("3", 5), saw("4", 1))
	s.want("k", `{"seen":[8,3,2,9]}`)
	s.apply("a", sighting("new", "seen", "9007199254740993", hour(1)))
	s.want("new", `{"seen":[9007199254740993]}`)
}

func (s scenario) expiry() {
	expiring := func(after time.Duration) *catalog.Boundary {
		b := keeping(hour(0), "n", "lasting")
		b.Recent, b.Expire = []spec.Recent{{Name: "a:b", Max: 3}}, map[string]time.Duration{"n": after, "a:b": after}
		return b
	}
	s.release(s.bounded("v1", expiring(3*time.Hour)))
	s.release(s.bounded("v2", expiring(time.Hour)))
	now := time.Now()
	old, ancient := now.Add(-2*time.Hour), now.Add(-4*time.Hour)
	s.apply("aaaa", setting("k", old, cell("n", 1), cell("lasting", 2)), setting("fresh", now, cell("n", 3)),
		sighting("k", "a:b", "x", old), sighting("k", "a:b", "y", now))
	needed := s.entries()
	s.apply("aa", setting("gone", ancient, cell("n", 1)), sighting("gone", "a:b", "x", ancient))
	for range 2 {
		s.want("k", `{"n":null,"lasting":2,"a:b":["y"]}`)
		s.want("fresh", `{"n":3,"lasting":null,"a:b":[]}`)
		s.want("gone", "absent")
		s.tidy(time.Time{})
	}
	s.wantEntries(needed)
	s.RollBack("v1")
	s.want("k", `{"n":1,"lasting":2,"a:b":["y","x"]}`)
}

func (s scenario) wantEntries(want int) {
	s.T.Helper()
	if got := s.entries(); got != want {
		s.T.Errorf("events take %d entries, want %d", got, want)
	}
}

func (s scenario) oddNames() {
	keys := []string{"a", "a:b", "b", `a\:b`, "{x}", "}", "*", "\x00", "a\r\nb", "r:a:b", "%3A", "用户", strings.Repeat("k", record.MaxKeyBytes)}
	columns := []string{"a", "a:a", "a%3Aa", "1:2", "i1:2:a", "{y}", "%d '\"]]", "é"}
	b := summing(hour(0))
	b.Sum = nil
	for _, column := range columns {
		b.Sum, b.Latest = append(b.Sum, column), append(b.Latest, "0:0:"+column)
		b.Recent = append(b.Recent, spec.Recent{Name: "r:" + column, Max: 3})
	}
	s.release(s.bounded("v1", b))
	var rows []record.Row
	for _, key := range keys {
		e, values := event(key, "id", hour(1), hour(1)), make([]record.Value, 1+3*len(columns))
		for i, column := range columns {
			n := int64(len(rows)*100 + i + 1)
			e.Sums, e.Latest = append(e.Sums, cell(column, n)), append(e.Latest, cell("0:0:"+column, -n))
			e.Recent = append(e.Recent, features.Sighting{Column: "r:" + column, Value: key + column, Max: 3})
			values[1+i], values[1+len(columns)+i] = record.IntValue(n), record.IntValue(-n)
			values[1+2*len(columns)+i] = record.ListValue(record.String, []record.Value{record.StringValue(key + column)})
		}
		s.apply("a", e)
		rows = append(rows, record.Row{Key: key, Values: values})
	}
	s.tidy(time.Time{})
	got, err := features.Get(s.ctx, s.Store, keys)
	s.Must(err)
	s.wantEntities(got.Entities, rows)
	s.want("", "absent")
}

func (s scenario) progress() {
	s.release(s.bounded("v1", keeping(hour(0), "n")))
	save := func(part string, p features.Progress, watermark time.Time, drop ...string) {
		s.Must(s.SaveProgress(s.ctx, part, p, drop...))
		got, err := features.Get(s.ctx, s.Store, nil)
		s.Must(err)
		if !got.Watermark.Equal(watermark) {
			s.T.Errorf("after %s %+v the watermark is %v, want %v", part, p, got.Watermark, watermark)
		}
	}
	save("dt=1", features.Progress{}, time.Time{})
	save("dt=1", features.Progress{Stamp: "a"}, time.Time{})
	save("0", features.Progress{Offset: 1<<53 + 1, Columns: []string{"latest n from n"}, Newest: hour(3)}, hour(3))
	save("1", features.Progress{Newest: hour(1), Behind: true}, hour(1))
	save("1", features.Progress{Newest: hour(2)}, hour(3))
	save("2", features.Progress{Columns: []string{"latest n from another"}, Newest: hour(3)}, time.Time{})
	save("2", features.Progress{Behind: true}, time.Time{})
	save("dt=2", features.Progress{Stamp: "b"}, hour(3), "2", "dt=1")
	parts, err := s.Progress(s.ctx)
	s.Must(err)
	if p := parts["0"]; !slices.Equal(slices.Sorted(maps.Keys(parts)), []string{"0", "1", "dt=2"}) ||
		p.Offset != 1<<53+1 || !slices.Equal(p.Columns, []string{"latest n from n"}) || parts["dt=2"].Stamp != "b" {
		s.T.Errorf("got the progress %+v", parts)
	}
}

func (s scenario) malformedCalls() {
	s.release(s.bounded("v1", summing(hour(0))), Row("k", 1))
	for _, spoil := range []func(*catalog.Version){
		func(v *catalog.Version) { v.ID = "" },
		func(v *catalog.Version) { v.Size.Rows = -1000 },
		func(v *catalog.Version) { v.Size = catalog.Size{Rows: 1 << 32, RowBytes: 1 << 32} },
		func(v *catalog.Version) { v.Realtime.Bucket = 0 },
		func(v *catalog.Version) { v.Stored = v.Schema },
	} {
		v := s.bounded("v2", summing(hour(0)))
		spoil(&v)
		s.WantKind(s.BeginBatchUpdate(s.ctx, v), fault.Refused)
	}
	for _, bad := range []features.Event{
		{},
		{Key: "k", Sums: []features.Cell{{Column: "n", Value: record.StringValue("1")}}},
		{Key: "k", Recent: []features.Sighting{{Column: "seen", Value: "a", Max: -5}}},
	} {
		s.WantKind(s.send(increment("k", "good", 1, hour(1), hour(1)), bad), fault.Refused)
	}
	for _, cursor := range []string{"x", "-1 0"} {
		_, err := s.Sweep(s.ctx, cursor)
		s.WantKind(err, fault.Refused)
	}
	_, err := s.RaiseFloor(s.ctx, time.Now().Add(24*time.Hour))
	s.WantKind(err, fault.Refused)
	if c := s.Now(); len(c.Versions) != 1 || !c.Increments.Horizon.IsZero() {
		s.T.Errorf("the catalog has changed: %+v", c)
	}
	s.wantEntries(0)
	s.want("k", `{"n":1}`)
}
