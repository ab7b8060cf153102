package growth

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// factor is the large size over the usual one.
	factor = 10
	// margin allows for noise, for the collector, and for the logarithm of a sort.
	margin = 1.5

	// The allowances keep small figures, which are mostly noise and buffers, from failing a case.
	cpuAllowance    = 300 * time.Millisecond
	memoryAllowance = 64_000_000
	redisAllowance  = 32_000_000

	maxCommand = 50 * time.Millisecond
)

// A cost is what one case took at one size.
type cost struct {
	// cpu and memory are the sums over Feeder's processes.
	cpu      time.Duration
	memory   uint64
	redisCPU time.Duration
	// redisKept is what Redis holds once the work is done.
	redisPeak, redisKept uint64
	slowest              command
}

// flat names the costs that must not grow with the size. The others may grow in proportion to it.
type flat struct{ cpu, memory, redis bool }

// judge returns a sentence for each rule that the costs break.
func judge(usual, large cost, stays flat) []string {
	var faults []string
	grew := func(what string, from, to, allowance float64, isFlat bool, show func(float64) string) {
		allowed, rule := from*factor*margin+allowance, "grows faster than the work"
		if isFlat {
			allowed, rule = from*margin+allowance, "is not flat"
		}
		if to > allowed {
			faults = append(faults, fmt.Sprintf("%s %s: %s became %s, and %s is allowed", what, rule, show(from), show(to), show(allowed)))
		}
	}
	asTime := func(n float64) string { return time.Duration(n).Round(time.Millisecond).String() }
	asSize := func(n float64) string { return humanize.Bytes(uint64(n)) }
	grew("Feeder's CPU", float64(usual.cpu), float64(large.cpu), float64(cpuAllowance), stays.cpu, asTime)
	grew("Redis's CPU", float64(usual.redisCPU), float64(large.redisCPU), float64(cpuAllowance), stays.cpu, asTime)
	grew("Feeder's memory", float64(usual.memory), float64(large.memory), memoryAllowance, stays.memory, asSize)
	grew("Redis's peak", float64(usual.redisPeak), float64(large.redisPeak), redisAllowance, stays.redis, asSize)
	for _, c := range []cost{usual, large} {
		if float64(c.redisPeak) > float64(c.redisKept)*margin+redisAllowance {
			faults = append(faults, fmt.Sprintf("Redis took %s to keep %s", humanize.Bytes(c.redisPeak), humanize.Bytes(c.redisKept)))
		}
		if c.slowest.took > maxCommand {
			faults = append(faults, fmt.Sprintf("a Redis command took %s: %s", c.slowest.took.Round(time.Millisecond), c.slowest.text))
		}
	}
	return faults
}

func TestJudge(t *testing.T) {
	const mb = 1_000_000
	usual := cost{cpu: time.Second, memory: 100 * mb, redisCPU: time.Second, redisPeak: 12 * mb, redisKept: 10 * mb}
	for name, c := range map[string]struct {
		change func(large *cost)
		stays  flat
		want   string
	}{
		"nothing grows":   {func(*cost) {}, flat{true, true, true}, ""},
		"linear CPU":      {func(c *cost) { c.cpu = 12 * time.Second }, flat{}, ""},
		"quadratic CPU":   {func(c *cost) { c.cpu = 16 * time.Second }, flat{}, "Feeder's CPU grows faster"},
		"CPU for no work": {func(c *cost) { c.cpu = 2 * time.Second }, flat{cpu: true}, "Feeder's CPU is not flat"},
		"quadratic Redis": {func(c *cost) { c.redisCPU = 16 * time.Second }, flat{}, "Redis's CPU grows faster"},
		"held data":       {func(c *cost) { c.memory = 1000 * mb }, flat{}, ""},
		"held twice":      {func(c *cost) { c.memory = 2000 * mb }, flat{}, "Feeder's memory grows faster"},
		"a held stream":   {func(c *cost) { c.memory = 220 * mb }, flat{memory: true}, "Feeder's memory is not flat"},
		"more data":       {func(c *cost) { c.redisPeak, c.redisKept = 120*mb, 100*mb }, flat{}, ""},
		"a kept copy":     {func(c *cost) { c.redisPeak, c.redisKept = 120*mb, 100*mb }, flat{redis: true}, "Redis's peak is not flat"},
		"a passing copy":  {func(c *cost) { c.redisPeak, c.redisKept = 200*mb, 100*mb }, flat{}, "Redis took 200 MB to keep 100 MB"},
		"a quick command": {func(c *cost) { c.slowest = command{50 * time.Millisecond, "hset"} }, flat{}, ""},
		"a slow command":  {func(c *cost) { c.slowest = command{51 * time.Millisecond, "del"} }, flat{}, "took 51ms: del"},
	} {
		large := usual
		c.change(&large)
		got := judge(usual, large, c.stays)
		if len(got) != min(len(c.want), 1) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	slow := usual
	slow.slowest = command{time.Second, "del"}
	if got := judge(slow, usual, flat{}); len(got) != 1 {
		t.Errorf("a slow command at the usual size gave %q", got)
	}
}
