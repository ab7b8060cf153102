package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/test/load"
	"feeder/test/shop"
)

const pageSize = 20

// The blocks hit what every step would show first.
var (
	blockedItems   = []string{"0", "1", "2", "5", "8", "13"}
	blockedStudios = []string{shop.Studio(3), shop.Studio(4)}
)

// An answer is what one request got.
type answer struct {
	due     time.Time
	latency time.Duration
	// err is set unless it was a 200 with a page.
	err            error
	step           api.Step
	reasons        []string
	items, blocked int
}

// traffic is steady load on the pumpkin.
type traffic struct {
	mu      sync.Mutex
	answers []answer
	// stop waits for the requests in hand.
	stop func()
}

func startTraffic(t *testing.T, url string, perSecond float64) *traffic {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	tr := &traffic{stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		load.Open(ctx, perSecond, func(n int, due time.Time) {
			a := ask(url, n%users, due)
			tr.mu.Lock()
			defer tr.mu.Unlock()
			tr.answers = append(tr.answers, a)
		})
	})
	t.Cleanup(tr.stop)
	return tr
}

func ask(url string, user int, due time.Time) answer {
	var page api.Response
	body, err := load.Send(http.MethodPost, url+api.Path, fmt.Appendf(nil, `{"user":"%d","count":%d}`, user, pageSize))
	if err == nil {
		err = json.Unmarshal(body, &page)
	}
	a := answer{due: due, latency: time.Since(due), err: err, step: page.Step, reasons: page.Reasons}
	distinct := map[string]bool{}
	for _, item := range page.Items {
		distinct[item.ID] = true
		if id, _ := strconv.Atoi(item.ID); slices.Contains(blockedItems, item.ID) || slices.Contains(blockedStudios, shop.Studio(id)) {
			a.blocked++
		}
	}
	a.items = len(distinct)
	return a
}

// between returns, in order, the answers so far to the requests that were due from one time until another.
func (tr *traffic) between(from, until time.Time) []answer {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	within := slices.DeleteFunc(slices.Clone(tr.answers), func(a answer) bool { return a.due.Before(from) || !a.due.Before(until) })
	slices.SortFunc(within, func(a, b answer) int { return a.due.Compare(b.due) })
	return within
}

// await waits for so many answers in a row that hold, to requests due after a time, and returns when the first was due.
func (tr *traffic) await(t *testing.T, what string, after time.Time, inARow int, holds func(answer) bool) (first time.Time) {
	t.Helper()
	defer func() {
		if all := tr.between(after, time.Now()); first.IsZero() && len(all) > 0 {
			t.Logf("the last answer: %+v", all[len(all)-1])
		}
	}()
	testwait.Until(t, what, func() bool {
		all, streak := tr.between(after, time.Now()), 0
		for i, a := range all {
			streak++
			if !holds(a) {
				streak = 0
			}
			if streak == inARow {
				first = all[i+1-inARow].due
				return true
			}
		}
		return false
	})
	return first
}

// tally sums up some answers.
type tally struct {
	requests, failed, blocked, short int
	steps                            map[api.Step]int
	latencies                        []time.Duration
	// wrong is one of the answers that were.
	wrong *answer
}

func tallyOf(answers []answer) tally {
	sum := tally{requests: len(answers), steps: map[api.Step]int{}}
	for _, a := range answers {
		sum.latencies, sum.blocked = append(sum.latencies, a.latency), sum.blocked+a.blocked
		sum.steps[a.step]++
		if a.err != nil {
			sum.failed++
		} else if a.items != pageSize {
			sum.short++
		}
		if a.err != nil || a.items != pageSize || a.blocked > 0 || a.step != api.Normal && len(a.reasons) == 0 {
			sum.wrong = &a
		}
	}
	return sum
}

// usual returns the step that most answers were on.
func (sum tally) usual() api.Step {
	return slices.MaxFunc(api.Steps(), func(a, b api.Step) int { return sum.steps[a] - sum.steps[b] })
}
