// Package growth measures what the built programs cost at a usual size and at ten times that. `make bench-growth` runs it.
package growth

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"feeder/internal/localstack/stacktest"
)

var (
	full    = flag.Bool("full", false, "run the benchmark")
	scale   = flag.Float64("scale", 1, "multiply every size by this")
	feeder  = flag.String("feeder", "../../bin/feeder", "the feeder to measure")
	serve   = flag.String("serve", "../../bin/feeder-serve", "the feeder-serve to measure")
	pumpkin = flag.String("pumpkin", "../../bin/feeder-pumpkin", "the feeder-pumpkin to measure")
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// A benchmark is one case. The last word of its name is the axis that grows.
type benchmark struct {
	name string
	// usual should fill a batch and a sample, or memory that is bounded would seem to grow.
	usual int
	stays flat
	// run makes input of size n, calls site.measure once, and checks the result.
	run func(s *site, n int)
}

func TestGrowth(t *testing.T) {
	if !*full {
		t.Skip("takes many minutes: make bench-growth")
	}
	needLinux(t)
	var report strings.Builder
	w := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "case\tsize\tCPU\tmemory\tRedis's CPU\tRedis's peak\tRedis keeps\tslowest command\t")
	for _, b := range slices.Concat(loadCases(), streamCases(), servingCases()) {
		t.Run(b.name, func(t *testing.T) {
			n := max(int(float64(b.usual)**scale), 1)
			usual, large := b.measure(t, n), b.measure(t, n*factor)
			verdict := "ok"
			for _, fault := range judge(usual, large, b.stays) {
				verdict = "FAIL"
				t.Error(fault)
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t\n", b.name, humanize.Comma(int64(n)), usual.cells())
			fmt.Fprintf(w, "\t%s\t%s\t%s\n", humanize.Comma(int64(n*factor)), large.cells(), verdict)
		})
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	fmt.Printf("\n%s\n", &report)
}

// measure uses a subtest, so that each size's servers and files are gone before the next starts.
func (b benchmark) measure(t *testing.T, n int) cost {
	t.Helper()
	var c cost
	passed := t.Run(fmt.Sprint(n), func(t *testing.T) {
		s := newSite(t)
		b.run(s, n)
		c = s.cost
		t.Logf("the slowest command was %s", c.slowest.text)
	})
	if !passed {
		t.FailNow()
	}
	if c.memory == 0 {
		t.Fatal("nothing was measured")
	}
	return c
}

func (c cost) cells() string {
	return fmt.Sprintf("%.2f s\t%s\t%.2f s\t%s\t%s\t%d ms", c.cpu.Seconds(), humanize.Bytes(c.memory),
		c.redisCPU.Seconds(), humanize.Bytes(c.redisPeak), humanize.Bytes(c.redisKept), c.slowest.took.Milliseconds())
}

func needLinux(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		stacktest.Skip(t, "only Linux tells the CPU of a thread and the peak memory of a running process")
	}
}
