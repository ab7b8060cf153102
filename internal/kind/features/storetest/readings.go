package storetest

import (
	"fmt"
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/spec"
)

func (s scenario) readings() {
	plain := spec.Reading{Source: "events", Key: []string{"a", "b"}, KeyFrom: []string{"a", "b"}, Time: "at"}
	boundary := func() *catalog.Boundary {
		b := summing(hour(0))
		b.Latest, b.Recent = []string{"last"}, []spec.Recent{{Name: "seen", From: "film", Max: 3}}
		return b
	}
	write := func(version string, n int64) {
		b := s.Now().Find(version).Realtime
		e := event("k", "id", hour(1), hour(1))
		e.Tag, e.Sums, e.Latest = b.Tag, []features.Cell{cell(b.StoredName("n"), n)}, []features.Cell{cell(b.StoredName("last"), n)}
		e.Recent = []features.Sighting{{Column: b.StoredName("seen"), Value: fmt.Sprint(n), Max: 3}}
		s.apply("a", e)
	}
	const original = `{"n":101,"last":1,"seen":["1"]}`
	baseline := []record.Row{Row("k", 100)}

	// This version has not recorded its reading.
	first := s.bounded("first", boundary())
	first.Key = plain.Key
	s.release(first, baseline...)
	write("first", 1)
	s.Must(s.Adopt(s.ctx, plain))
	s.want("k", original)

	for i, change := range []func(*catalog.Boundary){
		func(b *catalog.Boundary) { b.Reading.KeyFrom = []string{"account", "b"} },
		func(b *catalog.Boundary) { b.Reading.KeyFrom = []string{"b", "a"} },
		func(b *catalog.Boundary) { b.Reading.Time = "sent" },
		func(b *catalog.Boundary) { b.Reading.Arrival = "sent" },
		func(b *catalog.Boundary) { b.Reading.Zone = "Asia/Tokyo" },
		func(b *catalog.Boundary) { b.Reading.Source = "other" },
		func(b *catalog.Boundary) {
			b.From, b.Recent[0].From = map[string]string{"n": "likes", "last": "first"}, "book"
		},
	} {
		id, b := fmt.Sprint("changed", i), boundary()
		b.Reading = plain
		change(b)
		s.release(s.bounded(id, b), baseline...)
		s.want("k", `{"n":100,"last":null,"seen":[]}`)
		write(id, 7)
		s.tidy(time.Time{})
		s.want("k", `{"n":107,"last":7,"seen":["7"]}`)
		s.RollBack("first")
		s.want("k", original)
	}

	// Only the name of a key's column differs.
	renamed := boundary()
	renamed.Reading = plain
	renamed.Reading.Key = []string{"x", "b"}
	s.release(s.bounded("renamed", renamed), baseline...)
	s.want("k", original)
}
