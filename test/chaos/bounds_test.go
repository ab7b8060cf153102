package chaos

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"feeder/test/load"
)

// The ledger keeps 100 receipts, so from there on nothing may grow.
func TestNothingGrowsOver200Publishes(t *testing.T) {
	if !*full {
		t.Skip("takes minutes: make chaos")
	}
	c := newCampaign(t, options{rows: 3000})
	c.publishAll()
	publish := func(times int) map[string]float64 {
		var all sync.WaitGroup
		repeat := func(name string, green func() bool) {
			all.Go(func() {
				for range times {
					c.await("11", name+" has a green run", green)
				}
			})
		}
		for _, d := range c.datasets {
			repeat(d.name, d.publish)
		}
		repeat("tags", func() bool { c.events.send(); c.rules.recommend(); return c.tags.sync() })
		repeat("editorial", func() bool { c.rules.change(); return c.rules.pull() })
		all.Wait()
		return c.footprint()
	}
	half, whole := publish(100), publish(100)
	for _, name := range slices.Sorted(maps.Keys(whole)) {
		t.Logf("%-36s %10.0f after 100, %10.0f after 200", name, half[name], whole[name])
		// Whatever each publish leaves behind would have doubled.
		if whole[name] > 1.25*half[name] || whole[name] == 0 {
			t.Errorf("%s is not bounded", name)
		}
	}
	c.checkFinalState()
	if len(c.violations) > 0 {
		t.Fatal(c.report())
	}
}

func (c *campaign) footprint() map[string]float64 {
	figures := map[string]float64{"collections": float64(len(c.collections()))}
	for server, part := range map[string]string{"redis": "data", "books": "ledger"} {
		for _, key := range c.redisKeys(server) {
			figures["Redis keys, "+part]++
			figures["Redis bytes, "+part] += float64(c.servers[server].pair.master.client.MemoryUsage(c.ctx, key, 0).Val())
		}
	}
	for name, processes := range map[string][]*process{"workers": c.workers, "serving": {c.serve}} {
		for _, p := range processes {
			figures["goroutines, "+name] += c.least(p, "go_goroutines")
			// The collector's goal is twice what was live after its last cycle.
			figures["heap goal in bytes, "+name] += c.least(p, "go_memstats_next_gc_bytes")
		}
	}
	return figures
}

// least returns the lowest of a metric over a few seconds.
func (c *campaign) least(p *process, metric string) float64 {
	least := math.Inf(1)
	for range 5 {
		sleep(c.ctx, 500*time.Millisecond)
		page, err := load.Send(http.MethodGet, p.url+"/metrics", nil)
		must(c.t, err)
		_, number, _ := strings.Cut(string(regexp.MustCompile(fmt.Sprintf(`(?m)^%s .*$`, metric)).Find(page)), " ")
		value, err := strconv.ParseFloat(number, 64)
		must(c.t, err)
		least = min(least, value)
	}
	return least
}
