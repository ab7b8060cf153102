// Package drill keeps load on the pumpkin while it kills and freezes everything behind it.
package drill

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/serving/fallback"
	"feeder/test/load"
	"feeder/test/shop"
)

var (
	full       = flag.Bool("full", false, "kill and freeze every part, under more load and the default deadline")
	only       = flag.String("only", "", "run the faults whose names match this `pattern`")
	fullMilvus = flag.Bool("milvus", false, "use the full Milvus, and not Milvus Lite")
)

const items, users = 2000, 1000

// A pace says how hard the drill is.
type pace struct {
	perSecond float64
	deadline  time.Duration
	// A fault lasts until so many answers in a row have been on its step. The site is back after calm normal ones.
	hold, calm int
}

// A fault is what happens to some parts, and the steps that it may put answers on.
type fault struct {
	name   string
	signal syscall.Signal
	parts  []part
	steps  []api.Step
}

func (s *site) faults() (faults []fault) {
	for _, f := range []struct {
		name string
		// short is what the short form does to it.
		short syscall.Signal
		steps []api.Step
		parts []part
	}{
		{"Milvus", syscall.SIGSTOP, []api.Step{api.Partial}, []part{s.milvus}},
		{"Elasticsearch", syscall.SIGSTOP, []api.Step{api.Partial}, []part{s.elastic}},
		{"Redis", syscall.SIGKILL, []api.Step{api.Unranked, api.Pumpkin}, []part{s.redis}},
		{"the ranker", syscall.SIGKILL, []api.Step{api.Unranked}, []part{s.ranker}},
		{"one candidates replica", syscall.SIGKILL, []api.Step{api.Normal}, []part{s.candidates}},
		{"the candidates role", syscall.SIGSTOP, []api.Step{api.Emergency}, []part{s.candidates, s.moreOfThem}},
		{"the blender", syscall.SIGKILL, []api.Step{api.Pumpkin}, []part{s.blender}},
		// The blender starts first, with nothing behind it.
		{"everything", syscall.SIGSTOP, []api.Step{api.Pumpkin}, []part{s.blender, s.ranker, s.candidates, s.moreOfThem, s.redis, s.milvus, s.elastic}},
	} {
		for i, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
			name := []string{"kill ", "freeze "}[i] + f.name
			if (*full || signal == f.short) && regexp.MustCompile(*only).MatchString(name) {
				faults = append(faults, fault{name, signal, f.parts, f.steps})
			}
		}
	}
	return faults
}

func TestDrill(t *testing.T) {
	// The short form shares its machine with other tests, and has the race detector on.
	p, vectors := pace{perSecond: 4, deadline: 4 * time.Second, hold: 6, calm: 4}, localstack.Milvus
	if *full {
		p = pace{perSecond: 20, deadline: time.Second, hold: 160, calm: 40}
	}
	if *fullMilvus {
		vectors = stacktest.FullMilvus().Service
	}
	s := newSite(t, p.deadline, vectors)
	tr := startTraffic(t, s.front.url(), p.perSecond)
	normal := func(a answer) bool { return a.step == api.Normal }
	s.block(tr)
	began := tr.await(t, "answers are normal", time.Now(), p.calm, normal)

	type period struct {
		fault
		struck, mended, back, normal, end time.Time
	}
	var periods []period
	for _, f := range s.faults() {
		t.Log(f.name)
		at := period{fault: f}
		for _, part := range f.parts {
			part.signal(f.signal)
		}
		at.struck = time.Now()
		tr.await(t, fmt.Sprint("answers are on ", f.steps), at.struck, p.hold, func(a answer) bool { return slices.Contains(f.steps, a.step) })
		at.mended = time.Now()
		for _, part := range f.parts {
			if f.signal == syscall.SIGKILL {
				part.restart()
			} else {
				part.signal(syscall.SIGCONT)
			}
		}
		at.back = time.Now()
		at.normal = tr.await(t, "answers are normal again", at.back, p.calm, normal)
		at.end = time.Now()
		periods = append(periods, at)
	}
	tr.stop()

	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "\n%g requests a second through the pumpkin, with a deadline of %s\n\n", p.perSecond, p.deadline)
	fmt.Fprintln(w, "fault\tstep\tp50\tp99\trestart\trecovery\trequests\tfailed\tblocked\tshort")
	for _, at := range periods {
		late := func(a answer) bool { return a.due.Add(a.latency).After(at.mended) }
		during, whole := tallyOf(slices.DeleteFunc(tr.between(at.struck, at.mended), late)), tallyOf(tr.between(at.struck, at.end))
		fmt.Fprintf(w, "%s\t%s\t%d ms\t%d ms\t%.1f s\t%.1f s\t%d\t%d\t%d\t%d\n", at.name, during.usual(),
			load.Percentile(during.latencies, 50).Milliseconds(), load.Percentile(during.latencies, 99).Milliseconds(),
			at.back.Sub(at.mended).Seconds(), at.normal.Sub(at.back).Seconds(), whole.requests, whole.failed, whole.blocked, whole.short)
	}
	all := tallyOf(tr.between(began, time.Now()))
	fmt.Fprintf(w, "in all\t\t\t\t\t\t%d\t%d\t%d\t%d\n\n", all.requests, all.failed, all.blocked, all.short)
	must(t, w.Flush())
	if all.wrong != nil {
		t.Errorf("an answer failed, was short, had a blocked item or gave no reason for its step: %+v", *all.wrong)
	}
}

// block publishes the blocks once it has seen the same items shown, and waits until the pumpkin has them too.
func (s *site) block(tr *traffic) {
	tr.await(s.t, "an item that is to be blocked is shown", time.Now(), 1, func(a answer) bool { return a.blocked > 0 })
	must(s.t, shop.WriteRules(s.dir, blockedItems, blockedStudios))
	s.publish("editorial")
	saved := func(part string) []byte {
		encoded, _ := os.ReadFile(filepath.Join(s.dir, "state", "pumpkin-"+s.name+"."+part)) // nothing cannot be decoded
		return encoded
	}
	testwait.Until(s.t, "the pumpkin has saved the blocks and its lists", func() bool {
		rules, rulesErr := fallback.DecodeRules(saved("rules"))
		lists, listsErr := fallback.DecodeLists(saved("lists"))
		return rulesErr == nil && listsErr == nil && rules.Set.BlocksAuthors("", time.Now()) && rules.Set.Blocks(blockedItems[0], "", "", time.Now()) && len(lists.Popular) > 0
	})
}
