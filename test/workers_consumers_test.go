package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/kafka"
	"feeder/internal/localstack/testwait"
)

func TestAWorkerWithAnotherRedisLeavesTheTopicToTheSitesUntilTheSiteMoves(t *testing.T) {
	t.Parallel()
	const standsBack = "has other stores than this one"
	for name, replacements := range map[string]int{"target": 2, "ledger and target": 4} {
		t.Run(name, func(t *testing.T) {
			p, top := newEventProject(t, 4, "sum: clicks")
			moved := p.editedConfig(p.inSecondDatabase()[:replacements]...)
			p.write("copy.yaml", moved)
			// Both Redis have a baseline, and the site's is that of the last run.
			p.land("2026-03-01", clicksOf(100))
			p.feeder(0, "-c", filepath.Join(p.dir, "copy.yaml"), "run", "users", "--worker")
			if name == "target" {
				p.wipeKeys("ledger:") // or it would hold the next run
			}
			p.baseline("2026-03-01", clicksOf(100))
			says := func(log *buffer, text string) {
				t.Helper()
				testwait.Until(t, "the worker says: "+text, func() bool { return strings.Contains(log.String(), text) })
			}
			click := func(from, to int) {
				for i := from; i < to; i++ {
					event := eventOf(fmt.Sprint("e", i), 1, "02 10:00", `"clicks":1`)
					top.produce(kafka.Record{Partition: new(int32(i % 4)), Time: march("02 10:00"), Value: []byte(event)})
				}
			}

			// The stray worker is first, and has the topic to itself until the site's own comes.
			_, stray := p.process("-c", "copy.yaml", "worker")
			top.awaitReaders(p, 1)
			p.write("old.yaml", p.editedConfig())
			_, own := p.process("-c", "old.yaml", "worker")
			says(stray, standsBack)
			click(0, 20)
			p.reachesClicks(120)
			equal(t, "the site's worker has stood back", strings.Contains(own.String(), standsBack), false)

			p.write("feeder.yaml", moved)
			p.feeder(0, "apply")
			says(own, standsBack)
			click(20, 30)
			p.reachesClicks(130)
		})
	}
}

func TestEventsThatTheWrongFirstWorkerReadReachTheSiteOnceItIsApplied(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	p.write("copy.yaml", p.editedConfig(p.inSecondDatabase()...))
	p.land("2026-03-01", clicksOf(100))
	p.feeder(0, "-c", filepath.Join(p.dir, "copy.yaml"), "run", "users", "--worker")
	p.baseline("2026-03-01", clicksOf(100))
	must(t, p.temporal().TerminateWorkflow(t.Context(), p.site+"/users/stores", "", "as if no command had named the stores"))

	p.process("-c", "copy.yaml", "worker")
	top.awaitReaders(p, 1)
	_, own := p.worker()
	testwait.Until(t, "the site's worker stands back", func() bool { return strings.Contains(own.String(), "not consuming") })
	top.produce(kafka.Record{Time: march("02 10:00"), Value: []byte(eventOf("e", 1, "02 10:00", `"clicks":1`))})
	testwait.Until(t, "the other Redis has the event", func() bool {
		return strings.Contains(p.feeder(0, "-c", filepath.Join(p.dir, "copy.yaml"), "get", "users", "1", "--json"), `"clicks":101`)
	})
	contains(t, p.disagreement(), "uses another Redis")
	p.feeder(0, "apply")
	p.reachesClicks(101)
}

func TestAWorkerReadsNoEventsByOlderSettingsThanTheAppliedOnes(t *testing.T) {
	p, top := newEventProject(t, 1, "latest: clicks")
	p.write("copy.yaml", p.editedConfig())
	p.write("feeder.yaml", p.editedConfig("latest: clicks", "sum: clicks"))
	p.baseline("2026-03-01", clicksOf(100))
	p.feeder(0, "apply")
	top.produce(kafka.Record{Time: march("02 10:00"), Value: []byte(eventOf("e", 1, "02 10:00", `"clicks":1`))})

	_, old := p.process("-c", "copy.yaml", "worker")
	testwait.Until(t, "the worker stands back", func() bool { return strings.Contains(old.String(), "older than the one applied") })
	p.write("copy.yaml", p.editedConfig())
	p.reachesClicks(101)
}

func (p *project) reachesClicks(n int) {
	p.t.Helper()
	want := fmt.Sprintf(`{"clicks":%d}`, n)
	testwait.Until(p.t, "user 1 has "+want, func() bool { return string(p.get("1").Value) == want })
}
