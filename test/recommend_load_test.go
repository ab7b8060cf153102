package test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/spec"
	"feeder/serving/api"
)

const cappedCalls, cappedRate = 2, 200

// A meter measures the reads of features and lists that reach Redis.
type meter struct {
	mu sync.Mutex
	// calls are those being held at the proxy, which are never more than those in flight.
	calls, peak int
	// keys counts from since, but not those of the spared version. No counted read may have been let go before since.
	keys   int
	since  time.Time
	spared string
	// excess is the most that keys has been over what cappedRate allows, which includes a burst of one second's worth.
	excess float64
}

// metered starts a server that reads Redis through a meter.
func (s *shop) metered(settings string) (*counter, *meter) {
	s.t.Helper()
	via, m := anotherProject(s.t, spec.Features, localstack.Redis, ""), &meter{}
	via.throughProxy().inject(func(command []string) ([]string, bool) {
		if command[0] == "hmget" {
			m.read(command[1], len(command)-3)
		}
		return command, false
	})
	s = s.in(s.t)
	s.addresses[localstack.Redis] = via.target
	return s.serveReady(settings), m
}

func (m *meter) read(bucket string, keys int) {
	m.mu.Lock()
	m.calls++
	m.peak = max(m.peak, m.calls)
	if m.spared == "" || !strings.Contains(bucket, m.spared) {
		m.keys += keys
		m.excess = max(m.excess, float64(m.keys)-cappedRate*(1+time.Since(m.since).Seconds()))
	}
	m.mu.Unlock()
	// This is the store's latency, without which calls would hardly overlap.
	time.Sleep(5 * time.Millisecond)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls--
}

func (m *meter) restart(since time.Time, spared string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.keys, m.excess, m.since, m.spared = 0, 0, since, spared
}

func (m *meter) reading() (keys, peak int, overRate bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.keys, m.peak, m.excess > 0
}

// wave sends requests at once. What it returns waits for their pages, which must be full and on the given step.
func wave(c *counter, n int) (wait func(api.Step) []served) {
	c.t.Helper()
	var answers []func() served
	for _, user := range numbered(1, n) {
		answers = append(answers, c.begin(api.Request{User: user}))
	}
	return func(step api.Step) (pages []served) {
		c.t.Helper()
		for _, answer := range answers {
			page := answer()
			equal(c.t, fmt.Sprint("the step, for ", page.Reasons), page.Step, step)
			equal(c.t, "items on a page", len(page.Items), api.DefaultCount)
			pages = append(pages, page)
		}
		return pages
	}
}

// A server with no cap takes the same load beside the capped one. Each disturbance is repeated until
// that server has gone over the cap, which shows that the load and the meter are enough to tell.
func TestFlushAndVersionSwitchStayWithinTheCap(t *testing.T) {
	s := newShop(t, "users", "movies", "popular")
	live := s.run("users", "movies", "popular")["movies"]
	const settings = shopItems + "user: {features: users}\ncache: {warm: 2m}\nscenes: {default: {recall: {popular: 400}}}\n"
	capped, cappedMeter := s.metered(settings + fmt.Sprintf("limits: {store_calls: %d, store_rate: %d}", cappedCalls, cappedRate))
	free, freeMeter := s.metered(settings)
	restart := func(since time.Time, spared string) {
		cappedMeter.restart(since, spared)
		freeMeter.restart(since, spared)
	}
	// load reports whether every answer had the live version of the items.
	load := func() (current bool) {
		first, second := wave(capped, 12), wave(free, 12)
		current = true
		for _, page := range append(first(api.Normal), second(api.Normal)...) {
			current = current && page.Versions["movies"] == live
		}
		return current
	}
	judge := func(what string) (told bool) {
		keys, peak, overRate := cappedMeter.reading()
		if keys < numberedWares || peak > cappedCalls || overRate {
			t.Fatalf("%s: %d keys were read, with up to %d calls at once; over the rate: %v", what, keys, peak, overRate)
		}
		freeKeys, freePeak, overRate := freeMeter.reading()
		t.Logf("%s: %d keys in up to %d calls at once, and with no cap %d in %d", what, keys, peak, freeKeys, freePeak)
		return freePeak > cappedCalls && overRate
	}

	testwait.Until(t, "a flush has taken the server with no cap over it", func() bool {
		restart(time.Now(), "")
		for _, c := range []*counter{capped, free} {
			c.expect(http.StatusNoContent, http.MethodPost, "/v1/admin/flush", "")
		}
		load()
		keys, _, _ := cappedMeter.reading()
		equal(t, "keys read for 12 users, one list and its items, when concurrent loads merge", keys, 12+1+400)
		return judge("a flush")
	})

	edition := 0
	testwait.Until(t, "a switch has taken the server with no cap over it", func() bool {
		edition++
		s.restock(func(_ int, w *ware) { w.Year += edition })
		old, since := live, time.Now()
		restart(since, old)
		run := s.on("movies").begin("run")
		// The count starts at the last moment at which the old version was known to be live.
		testwait.Until(t, "the new version is live", func() bool {
			load()
			since = time.Now()
			if live = s.on("movies").get("1").Version; live == old {
				cappedMeter.advance(since)
				freeMeter.advance(since)
			}
			return live != old
		})
		testwait.Until(t, "both servers have switched", load)
		run.receipt(0)
		return judge("a switch")
	})
}

// advance moves the start of the count, unless it has begun.
func (m *meter) advance(since time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.keys == 0 {
		m.since = since
	}
}

func TestLoadPastTheAdmissionLimitIsAnsweredAtOnce(t *testing.T) {
	const limit = 3
	s := newShop(t, "movies", "popular")
	s.run("movies", "popular")
	var arrived atomic.Int64
	d, wait := newDam(t)
	defer d.open()
	rank := newPredictor(t, func(*http.Request) {
		arrived.Add(1)
		wait()
	})
	c := s.serveReady(shopItems + fmt.Sprintf("limits: {requests: %d}\nscenes: {default: {%s}}", limit, rank))

	holders := wave(c, limit)
	testwait.Until(t, "the limit is held by requests that wait for the model", func() bool { return arrived.Load() == limit })
	for _, page := range wave(c, 5*limit)(api.Pumpkin) {
		equal(t, "reasons", page.Reasons, []string{"the load is past the limit"})
		equal(t, "items", page.ids(), numbered(1, api.DefaultCount))
	}
	equal(t, "requests that reached the model", arrived.Load(), limit)

	// The holders can be ranked only now, so the others did not wait for them to end.
	d.open()
	for _, page := range holders(api.Normal) {
		equal(t, "the best score", page.Items[0].Score, 2019)
	}
	testwait.Until(t, "it is back to normal", func() bool { return c.ask(api.Request{}).Step == api.Normal })
}
