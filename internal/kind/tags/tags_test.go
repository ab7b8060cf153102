package tags

import (
	"math"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/source"
	"feeder/internal/spec"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func hour(h int) source.Mark { return source.TimeMark(noon.Add(time.Duration(h-12) * time.Hour)) }

func TestLowerBound(t *testing.T) {
	twoHours, five := 2*time.Hour, int64(5)
	number := source.NumberMark
	for name, tt := range map[string]struct {
		state   State
		overlap spec.Cursor
		want    source.Mark
		refused bool
	}{
		"no cursor is a full scan":     {},
		"two days by default":          {state: State{Cursor: hour(10)}, want: hour(10 - 48)},
		"a set overlap":                {State{Cursor: hour(10)}, spec.Cursor{Overlap: &twoHours}, hour(8), false},
		"a floor":                      {state: State{Cursor: hour(10), Floor: hour(9)}, want: hour(9)},
		"an integer stays exact":       {State{Cursor: number(1<<53 + 6)}, spec.Cursor{OverlapRows: &five}, number(1<<53 + 1), false},
		"an integer does not wrap":     {state: State{Cursor: number(math.MinInt64 + 1)}, want: number(math.MinInt64)},
		"a duration for an integer":    {state: State{Cursor: number(9)}, overlap: spec.Cursor{Overlap: &twoHours}, refused: true},
		"a plain number for some time": {state: State{Cursor: hour(10)}, overlap: spec.Cursor{OverlapRows: &five}, refused: true},
	} {
		if got, err := tt.state.Lower(tt.overlap); got != tt.want || (fault.KindOf(err) == fault.Config) != tt.refused {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, tt.want)
		}
	}
}

func TestEffectOfADocument(t *testing.T) {
	row := func(h int, hash string) docstore.Document {
		return docstore.Document{At: hour(h), Hash: hash}
	}
	held, gone := docstore.Stamp{Found: true, At: hour(10), Hash: "a"}, docstore.Stamp{Found: true, Deleted: true, At: hour(10)}
	for name, tt := range map[string]struct {
		doc   docstore.Document
		stamp docstore.Stamp
		dirty bool
		want  Effect
	}{
		"new":                              {doc: row(10, "a"), want: Create},
		"read again":                       {row(10, "a"), held, false, None},
		"read again after a lost write":    {row(10, "a"), held, true, Touch},
		"the same content, later":          {row(11, "a"), held, false, Touch},
		"other content at the same time":   {row(10, "b"), held, false, Change},
		"older":                            {row(9, "b"), held, true, Older},
		"without a time":                   {docstore.Document{Hash: "b"}, held, false, Change},
		"deleted":                          {docstore.Tombstone("k", hour(11)), held, false, Delete},
		"deleted before it was seen":       {doc: docstore.Tombstone("k", hour(11)), want: Touch},
		"older than its deletion":          {row(9, "a"), gone, false, Older},
		"back after its deletion":          {row(11, "a"), gone, false, Create},
		"back after reconciling, any time": {row(1, "a"), docstore.Stamp{Found: true, Deleted: true}, false, Create},
	} {
		if got := effect(tt.doc, tt.stamp, tt.dirty); got != tt.want {
			t.Errorf("%s: got %d, want %d", name, got, tt.want)
		}
	}
}

func TestWhereTheCursorGoes(t *testing.T) {
	nine, _ := hour(9).Time()
	for name, tt := range map[string]struct {
		done  Progress
		last  bool
		block bool
		want  source.Mark
	}{
		"to the newest row seen":         {done: Progress{Newest: hour(10)}, last: true, want: hour(10)},
		"to a bounded source's bound":    {done: Progress{Newest: hour(11), Head: source.Head{Bounded: true, Upper: hour(10)}}, last: true, want: hour(10)},
		"not past the watermark":         {done: Progress{Newest: hour(10), Head: source.Head{Watermark: hour(9)}}, last: true, want: hour(9)},
		"not past an epoch watermark":    {done: Progress{Newest: hour(10), Head: source.Head{Watermark: source.NumberMark(nine.Unix())}}, last: true, want: hour(9)},
		"not to a watermark without row": {done: Progress{Head: source.Head{Watermark: hour(11)}}, last: true, want: hour(8)},
		"nowhere on an empty window":     {last: true, want: hour(8)},
		"never back":                     {done: Progress{Newest: hour(3)}, last: true, want: hour(8)},
		"nowhere before the last chunk":  {done: Progress{Newest: hour(10)}, want: hour(8)},
		"nowhere when a bad row blocks":  {done: Progress{Newest: hour(10), Blocking: 1}, last: true, block: true, want: hour(8)},
	} {
		tt.done.Started = noon
		state, chunk := State{Cursor: hour(8), Scan: &Scan{ID: "s"}}, &Chunk{ID: "c", Last: tt.last, Scan: Scan{ID: "s", Progress: tt.done}}
		for range 2 {
			if err := state.Advance(spec.Pipeline{Sync: spec.Sync{BlockOnInvalid: tt.block}}, chunk, noon); err != nil || state.Cursor != tt.want {
				t.Errorf("%s: got %s, %v; want %s", name, state.Cursor, err, tt.want)
			}
		}
	}
}

func TestChunkOfAnAbandonedAttemptCannotMoveTheCursor(t *testing.T) {
	for name, state := range map[string]State{
		"no scan":       {},
		"another scan":  {Scan: &Scan{ID: "other"}},
		"a later chunk": {Scan: &Scan{ID: "s"}, Advanced: "later"},
	} {
		err := state.Advance(spec.Pipeline{}, &Chunk{ID: "c", Last: true, Scan: Scan{ID: "s", Progress: Progress{Newest: hour(10)}}}, noon)
		if fault.KindOf(err) != fault.Superseded || !state.Cursor.IsZero() {
			t.Errorf("%s: got %v, and the cursor %s", name, err, state.Cursor)
		}
	}
}
