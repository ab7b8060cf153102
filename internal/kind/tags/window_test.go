package tags

import (
	"testing"

	"feeder/internal/source"
	"feeder/internal/spec"
)

func TestTheNextWindowHasWhatWasEditedWhileAnAPIWasRead(t *testing.T) {
	number := source.NumberMark
	api := spec.Source{HTTP: spec.HTTP{URL: "http://cms.test"}}
	for name, tt := range map[string]struct {
		source               spec.Source
		head                 source.Head
		before, newest, want source.Mark
	}{
		"more edits than the overlap": {source: api, before: number(5000), newest: number(9000), want: number(5000)},
		"fewer":                       {source: api, before: number(5000), newest: number(5010), want: number(4010)},
		"a first scan":                {source: api, newest: number(9000)},
		"a watermark":                 {api, source.Head{Watermark: number(8000)}, number(5000), number(9000), number(7000)},
		"a time":                      {source: api, before: hour(-100), newest: hour(10), want: hour(10 - 48)},
		"a file":                      {before: number(5000), newest: number(9000), want: number(8000)},
	} {
		p := spec.Pipeline{Source: tt.source}
		state := State{Cursor: tt.before}
		scan := func(id string) source.Mark {
			state.Scan = &Scan{ID: id, Progress: Progress{Started: noon, Head: tt.head, Newest: tt.newest}}
			if err := state.Advance(p, &Chunk{ID: id, Follows: state.Advanced, Scan: *state.Scan, Last: true}, noon); err != nil {
				t.Fatal(err)
			}
			lower, _ := state.Lower(p.Sync.Cursor)
			return lower
		}
		if got := scan("busy"); got != tt.want {
			t.Errorf("%s: the next window starts at %s, want %s", name, got, tt.want)
		}
		got := scan("quiet")
		if want, _ := overlapped(state.Cursor, p.Sync.Cursor); got != want {
			t.Errorf("%s: after a quiet run it starts at %s, want %s", name, got, want)
		}
	}
}
