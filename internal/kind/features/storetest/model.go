package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/spec"
)

var modelKeys = []string{"a", "b", "c", "d", "e", "f"}

// A job is what the batch side made of the events that it saw.
type job struct {
	cut        time.Time
	compensate bool
	saw        map[string]bool
	totals     map[string]int64
}

// A world makes a history, and says what reads must give by lists of events alone: it knows of no bucket, floor or sweep.
type world struct {
	scenario
	*rand.Rand
	now time.Time
	// sent has every event, and waiting those that have yet to be delivered.
	sent, waiting []features.Event
	// delivered has the ids that the store has been given, and counted those of them that were within the horizon.
	delivered, counted map[string]bool
	horizon            time.Time
	jobs               map[string]job
	live               string
	held               catalog.Commit
	// did counts the kinds of step that have taken effect.
	did map[string]int
}

func (s scenario) model() {
	const seed, steps = 6, 1000
	w := &world{
		scenario: s, Rand: rand.New(rand.NewPCG(seed, 0)), now: hour(0),
		delivered: map[string]bool{}, counted: map[string]bool{}, jobs: map[string]job{}, did: map[string]int{},
	}
	w.load(0)
	moves := []func(){w.happen, w.happen, w.happen, w.deliver, w.deliver, w.deliver, w.repeat, w.operate}
	for step := range steps {
		w.now = w.now.Add(time.Duration(w.IntN(3)) * time.Minute)
		moves[w.IntN(len(moves))]()
		got, err := features.Get(s.ctx, s.Store, modelKeys)
		s.Must(err)
		for i, text := range shown(got) {
			if want := w.expect(modelKeys[i]); got.Version.ID != w.live || text != want {
				s.T.Fatalf("seed %d, step %d, key %s: version %s gave %s, and %s should give %s",
					seed, step, modelKeys[i], got.Version.ID, text, w.live, want)
			}
		}
	}
	for _, kind := range []string{
		"publish", "hold", "approve", "fail", "switch back", "roll back", "sweep", "repeat", "beyond", "drop", "compensate",
	} {
		if w.did[kind] == 0 {
			s.T.Errorf("the history has no step of the kind %q: %v", kind, w.did)
		}
	}
}

func (w *world) expect(key string) string {
	j := w.jobs[w.live]
	total, found := j.totals[key]
	var events []features.Event
	for _, e := range w.sent {
		if e.Key != key || !w.delivered[e.ID] {
			continue
		}
		events = append(events, e)
		switch late := e.Time.Before(j.cut); {
		case j.saw[e.ID] || !w.counted[e.ID]:
		case late && !j.compensate:
			w.did["drop"]++
		case late:
			w.did["compensate"]++
			fallthrough
		default:
			total += e.Sums[0].Value.Int()
		}
	}
	if !found && len(events) == 0 {
		return "absent"
	}
	// Of events of one time, the one that was sent last is the newest.
	slices.SortStableFunc(events, func(a, b features.Event) int { return a.Time.Compare(b.Time) })
	last, seen := "null", []string{}
	if len(events) > 0 {
		last = events[len(events)-1].Latest[0].Value.String()
	}
	for _, e := range slices.Backward(events) {
		if len(e.Recent) > 0 && len(seen) < 3 && !slices.Contains(seen, `"`+e.Recent[0].Value+`"`) {
			seen = append(seen, `"`+e.Recent[0].Value+`"`)
		}
	}
	return fmt.Sprintf(`{"n":%d,"last":%s,"seen":[%s]}`, total, last, strings.Join(seen, ","))
}

// happen makes an event. Most are dated on a whole minute, so that many fall exactly on a cut.
func (w *world) happen() {
	n := int64(len(w.sent))
	at := w.now.Add(-time.Duration(w.IntN([]int{1, 10, 240}[w.IntN(3)])) * time.Minute)
	key, listed := modelKeys[w.IntN(len(modelKeys))], w.IntN(3) == 0
	if listed {
		at = at.Add(-time.Duration(n+1) * time.Microsecond)
	}
	e := increment(key, fmt.Sprint(n), 1+w.Int64N(1000), at, w.now)
	e.Sequence, e.Latest = n, []features.Cell{cell("last", n)}
	if listed {
		e.Recent = []features.Sighting{{Column: "seen", Value: fmt.Sprint(w.IntN(6)), Max: 3}}
	}
	w.sent, w.waiting = append(w.sent, e), append(w.waiting, e)
}

func (w *world) deliver() {
	w.Shuffle(len(w.waiting), func(i, j int) { w.waiting[i], w.waiting[j] = w.waiting[j], w.waiting[i] })
	n := w.IntN(len(w.waiting)/2 + 1)
	w.give(w.waiting[:n])
	w.waiting = w.waiting[n:]
}

// repeat delivers an event again: as it was, or as a producer's retry that arrives now and overtakes it.
func (w *world) repeat() {
	if len(w.sent) == 0 {
		return
	}
	e := w.sent[len(w.sent)-1-w.IntN(min(len(w.sent), 100))]
	retry := e
	if w.IntN(2) == 0 {
		retry.Bucket = catalog.BucketOf(e.Time, w.now, span)
	}
	w.give([]features.Event{retry, e})
}

func (w *world) give(events []features.Event) {
	outcomes, err := w.RealtimeUpdate(w.ctx, events)
	w.Must(err)
	for i, e := range events {
		want := features.Applied
		if e.Time.Before(w.horizon) {
			want = features.BeyondHorizon
			w.did["beyond"]++
		} else if w.counted[e.ID] {
			want = features.Repeated
			w.did["repeat"]++
		}
		if outcomes[i] != want {
			w.T.Fatalf("event %+v has the outcome %c, want %c", e, outcomes[i], want)
		}
		w.delivered[e.ID], w.counted[e.ID] = true, w.counted[e.ID] || want == features.Applied
	}
}

func (w *world) operate() {
	c := w.Now()
	switch choice := w.IntN(12); {
	case choice < 6:
		w.load(max(choice-2, 0))
	case choice == 6 && c.Newest(catalog.Held) != nil:
		w.held.Turn = c.Turn + 1
		w.commit(w.held)
		w.did["approve"]++
	case choice == 7 && c.Previous() != nil:
		w.live = c.Previous().ID
		w.Must(w.RollbackBatchUpdate(w.ctx, catalog.Rollback{To: w.live, Generation: c.Generation, Request: fmt.Sprint(c.Generation)}))
		w.did["roll back"]++
	default:
		w.horizon = w.tidy(w.now.Add(-3 * time.Hour)).Horizon
		w.did["sweep"]++
	}
}

// load runs a batch job, whose version is then published (0), held (1), given up (2) or switched back (3).
func (w *world) load(fate int) {
	arrived := w.now.Truncate(span).Add(-time.Duration(w.IntN(4)) * span)
	j := job{
		cut: arrived.Add(-time.Duration(w.IntN(8)-1) * span), compensate: w.IntN(2) == 0, saw: map[string]bool{},
		totals: map[string]int64{},
	}
	for _, e := range w.sent {
		if e.Time.Before(j.cut) && e.Arrival.Before(arrived) {
			j.saw[e.ID] = true
			j.totals[e.Key] += e.Sums[0].Value.Int()
		}
	}
	v := w.bounded(fmt.Sprint("v", len(w.jobs)), compensating(j.cut, arrived))
	v.Realtime.Compensate, v.Realtime.Latest, v.Realtime.Recent = j.compensate, []string{"last"}, []spec.Recent{{Name: "seen", Max: 3}}
	w.jobs[v.ID] = j
	if err := w.BeginBatchUpdate(w.ctx, v); fault.KindOf(err) == fault.Refused {
		return // its increments may have been swept
	}
	var rows []record.Row
	for _, key := range slices.Sorted(maps.Keys(j.totals)) {
		rows = append(rows, Row(key, j.totals[key]))
	}
	switch fate {
	case 0:
		w.commit(w.fill(v, rows))
	case 1:
		w.held = w.fill(v, rows, checks.Finding{Failed: true})
	case 2:
		w.Must(w.Discard(w.ctx, v.ID, v.Turn))
	default:
		w.Must(w.CommitBatchUpdate(w.ctx, w.fill(v, rows)))
		w.horizon = w.tidy(w.now.Add(-3 * time.Hour)).Horizon
		w.Must(w.Discard(w.ctx, v.ID, v.Turn))
	}
	w.did[[]string{"publish", "hold", "fail", "switch back"}[fate]]++
}

func (w *world) commit(req catalog.Commit) {
	w.Must(w.CommitBatchUpdate(w.ctx, req))
	w.Must(w.Settle(w.ctx, req.Version, 1))
	w.Must(w.Retire(w.ctx, 0))
	w.live = req.Version
}
