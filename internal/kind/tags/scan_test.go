package tags

import (
	"strings"
	"testing"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// settled returns a state and a live index that agree, after a run that reached 10:00.
func settled() (*State, Live) {
	reading := Reading{Settings: Settings(films()), Address: "here"}
	state := &State{Index: "uuid", Reading: reading, Key: films().Key, Cursor: hour(10), Seq: 7, Documents: 50}
	index := docstore.Index{ID: "id", UUID: "uuid", Live: true, Shape: Shape(films())}
	return state, Live{Index: index, Stats: docstore.Stats{Documents: 50, HighestSeq: 7, ProbeSeq: 7}}
}

func TestTheCursorIsTrustedOnlyWhileItIsTrueOfTheIndex(t *testing.T) {
	usual := hour(10 - 48)
	for name, tt := range map[string]struct {
		change  func(*State, *Live)
		req     Request
		lower   source.Mark
		warning string
		lost    int64
	}{
		"nothing changed":       {lower: usual},
		"--full":                {req: Request{Full: true}},
		"--from, earlier":       {req: Request{From: hour(-90)}, lower: hour(-90)},
		"--from, later":         {req: Request{From: hour(9)}, lower: usual},
		"a lost cursor":         {change: func(s *State, _ *Live) { *s = State{} }, warning: "the cursor was lost"},
		"another index":         {change: func(_ *State, l *Live) { l.UUID = "other" }, warning: "replaced", lost: 50},
		"a restored index":      {change: func(_ *State, l *Live) { l.Stats.ProbeSeq = 6 }, warning: "restored", lost: 50},
		"documents are missing": {change: func(_ *State, l *Live) { l.Stats.Documents = 49 }, warning: "wiped", lost: 50},
		"its own deletions":     {change: func(s *State, l *Live) { s.Dirty, l.Stats.Documents = true, 49 }, lower: usual},
		"other settings":        {change: func(s *State, _ *Live) { s.Settings = "old" }, warning: "have changed"},
		"another address":       {change: func(s *State, _ *Live) { s.Address = "there" }, warning: "have changed"},
	} {
		state, live := settled()
		if tt.change != nil {
			tt.change(state, &live)
		}
		scan, warning, err := state.NewScan(films(), tt.req, "here", live.Index, live)
		warned := strings.Contains(warning, tt.warning) && (warning == "") == (tt.warning == "")
		if err != nil || scan.Lower != tt.lower || !warned || scan.Refill.Lost != tt.lost {
			t.Errorf("%s: from %s, with %d lost and the warning %q, %v", name, scan.Lower, scan.Refill.Lost, warning, err)
		}
	}
}

func TestAScanIsResumedOnlyOnItsOwnIndexAndSettings(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*State, *Live, *Request)
		want   bool
	}{
		"as it was left": {func(*State, *Live, *Request) {}, true},
		"held":           {func(s *State, _ *Live, _ *Request) { s.Held = &Hold{} }, false},
		"never begun":    {func(s *State, _ *Live, _ *Request) { s.Scan.Progress = Progress{} }, false},
		"other settings": {func(s *State, _ *Live, _ *Request) { s.Scan.Settings = "old" }, false},
		"another index":  {func(_ *State, l *Live, _ *Request) { l.UUID = "other" }, false},
		"a wiped index":  {func(_ *State, l *Live, _ *Request) { l.Stats = docstore.Stats{} }, false},
		"--rebuild":      {func(_ *State, _ *Live, r *Request) { r.Rebuild = true }, false},
	} {
		state, live := settled()
		state.Scan = &Scan{Reading: state.Reading, Target: Target{UUID: "uuid"}, Progress: Progress{Started: noon}}
		var req Request
		tt.change(state, &live, &req)
		if _, got := state.Resumable(films(), req, "here", []docstore.Index{live.Index}, live); got != tt.want {
			t.Errorf("%s: resumed is %t", name, got)
		}
	}
}

func TestAScanThatStartsOverCountsOnFromWhatTheLastHasDeleted(t *testing.T) {
	state, live := settled()
	state.Scan = &Scan{ID: "scan", Before: 50, Lower: hour(-90), Progress: Progress{Deleted: 20}}
	must(t, state.Advance(films(), &Chunk{ID: "chunk", Seq: 7, Scan: *state.Scan}, noon))
	live.Stats.Documents = 30
	scan, warning, err := state.NewScan(films(), state.Widen(Request{}), "here", live.Index, live)
	if err != nil || warning != "" || scan.Before != 50 || scan.Progress.Deleted != 20 || scan.Lower != hour(-90) {
		t.Errorf("got %+v, %q, %v", scan, warning, err)
	}
}

func TestWhatTheLiveIndexTakesWhileARebuildIsHeld(t *testing.T) {
	for want, change := range map[string]func(*spec.Pipeline){
		"everything": func(*spec.Pipeline) {},
		"deletions":  func(p *spec.Pipeline) { p.Sync.Fields = []string{"year"} },
		"nothing":    func(p *spec.Pipeline) { p.Key = []string{"title"} },
	} {
		state, live := settled()
		state.Scan, state.Held = &Scan{Target: Target{Building: true}}, &Hold{}
		p, got := films(), "nothing"
		change(&p)
		if interim, _ := state.NextIsInterim(p, Request{}, "here", live); interim {
			scan, _, err := state.NewInterimScan(p, Request{}, "here", live)
			must(t, err)
			scan.Progress.Started = noon
			taken := fill(t, p, scan, table{"a war 11", "b war 11 true"}).Keys()
			got = map[string]string{"a b": "everything", "b": "deletions"}[strings.Join(taken, " ")]
		}
		same(t, got, want)
	}
}
