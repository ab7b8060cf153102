package recommend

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
	"feeder/test/e2e"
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
func metered(s *e2e.Shop, settings string) (*e2e.Counter, *meter) {
	s.T.Helper()
	via, m := e2e.AnotherProject(s.T, spec.Features, localstack.Redis, ""), &meter{}
	via.ThroughProxy().Inject(func(command []string) ([]string, bool) {
		if command[0] == "hmget" {
			m.read(command[1], len(command)-3)
		}
		return command, false
	})
	s = s.In(s.T)
	s.Addresses[localstack.Redis] = via.Target
	return serveReady(s, settings), m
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
func wave(c *e2e.Counter, n int) (wait func(api.Step) []e2e.Served) {
	c.T.Helper()
	var answers []func() e2e.Served
	for _, user := range e2e.Numbered(1, n) {
		answers = append(answers, c.Begin(api.Request{User: user}))
	}
	return func(step api.Step) (pages []e2e.Served) {
		c.T.Helper()
		for _, answer := range answers {
			page := answer()
			e2e.Equal(c.T, fmt.Sprint("the step, for ", page.Reasons), page.Step, step)
			e2e.Equal(c.T, "items on a page", len(page.Items), api.DefaultCount)
			pages = append(pages, page)
		}
		return pages
	}
}

// A server with no cap takes the same load beside the capped one. Each disturbance is repeated until
// that server has gone over the cap, which shows that the load and the meter are enough to tell.
func TestFlushAndVersionSwitchStayWithinTheCap(t *testing.T) {
	s := e2e.NewShop(t, "users", "movies", "popular")
	live := s.Run("users", "movies", "popular")["movies"]
	const settings = e2e.ShopItems + "user: {features: users}\ncache: {warm: 2m}\nscenes: {default: {recall: {popular: 400}}}\n"
	capped, cappedMeter := metered(s, settings+fmt.Sprintf("limits: {store_calls: %d, store_rate: %d}", cappedCalls, cappedRate))
	free, freeMeter := metered(s, settings)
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
		if keys < e2e.NumberedWares || peak > cappedCalls || overRate {
			t.Fatalf("%s: %d keys were read, with up to %d calls at once; over the rate: %v", what, keys, peak, overRate)
		}
		freeKeys, freePeak, overRate := freeMeter.reading()
		t.Logf("%s: %d keys in up to %d calls at once, and with no cap %d in %d", what, keys, peak, freeKeys, freePeak)
		return freePeak > cappedCalls && overRate
	}

	testwait.Until(t, "a flush has taken the server with no cap over it", func() bool {
		restart(time.Now(), "")
		for _, c := range []*e2e.Counter{capped, free} {
			c.Expect(http.StatusNoContent, http.MethodPost, "/v1/admin/flush", "")
		}
		load()
		keys, _, _ := cappedMeter.reading()
		e2e.Equal(t, "keys read for 12 users, one list and its items, when concurrent loads merge", keys, 12+1+400)
		return judge("a flush")
	})

	edition := 0
	testwait.Until(t, "a switch has taken the server with no cap over it", func() bool {
		edition++
		s.Restock(func(_ int, w *e2e.Ware) { w.Year += edition })
		old, since := live, time.Now()
		restart(since, old)
		run := s.On("movies").Begin("run")
		// The count starts at the last moment at which the old version was known to be live.
		testwait.Until(t, "the new version is live", func() bool {
			load()
			since = time.Now()
			if live = s.On("movies").Get("1").Version; live == old {
				cappedMeter.advance(since)
				freeMeter.advance(since)
			}
			return live != old
		})
		testwait.Until(t, "both servers have switched", load)
		run.Receipt(0)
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
	s := e2e.NewShop(t, "movies", "popular")
	s.Run("movies", "popular")
	var arrived atomic.Int64
	d, wait := e2e.NewDam(t)
	defer d.Open()
	rank := newPredictor(t, func(*http.Request) {
		arrived.Add(1)
		wait()
	})
	c := serveReady(s, e2e.ShopItems+fmt.Sprintf("limits: {requests: %d}\nscenes: {default: {%s}}", limit, rank))

	holders := wave(c, limit)
	testwait.Until(t, "the limit is held by requests that wait for the model", func() bool { return arrived.Load() == limit })
	for _, page := range wave(c, 5*limit)(api.Pumpkin) {
		e2e.Equal(t, "reasons", page.Reasons, []string{"the load is past the limit"})
		e2e.Equal(t, "items", page.IDs(), e2e.Numbered(1, api.DefaultCount))
	}
	e2e.Equal(t, "requests that reached the model", arrived.Load(), limit)

	// The holders can be ranked only now, so the others did not wait for them to end.
	d.Open()
	for _, page := range holders(api.Normal) {
		e2e.Equal(t, "the best score", page.Items[0].Score, 2019)
	}
	testwait.Until(t, "it is back to normal", func() bool { return c.Ask(api.Request{}).Step == api.Normal })
}
