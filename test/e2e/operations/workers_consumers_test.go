package operations

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/kafka"
	"feeder/internal/localstack/testwait"
	"feeder/test/e2e"
)

func TestAWorkerWithAnotherRedisLeavesTheTopicToTheSitesUntilTheSiteMoves(t *testing.T) {
	t.Parallel()
	const standsBack = "has other stores than this one"
	for name, replacements := range map[string]int{"target": 2, "ledger and target": 4} {
		t.Run(name, func(t *testing.T) {
			p, top := e2e.NewEventProject(t, 4, "sum: clicks")
			moved := editedConfig(p, inSecondDatabase(p)[:replacements]...)
			p.Write("copy.yaml", moved)
			// Both Redis have a baseline, and the site's is that of the last run.
			p.Land("2026-03-01", e2e.ClicksOf(100))
			p.Feeder(0, "-c", filepath.Join(p.Dir, "copy.yaml"), "run", "users", "--worker")
			if name == "target" {
				p.WipeKeys("ledger:") // or it would hold the next run
			}
			p.Baseline("2026-03-01", e2e.ClicksOf(100))
			says := func(log *e2e.Buffer, text string) {
				t.Helper()
				testwait.Until(t, "the worker says: "+text, func() bool { return strings.Contains(log.String(), text) })
			}
			click := func(from, to int) {
				for i := from; i < to; i++ {
					event := e2e.EventOf(fmt.Sprint("e", i), 1, "02 10:00", `"clicks":1`)
					top.Produce(kafka.Record{Partition: new(int32(i % 4)), Time: e2e.March("02 10:00"), Value: []byte(event)})
				}
			}

			// The stray worker is first, and has the topic to itself until the site's own comes.
			_, stray := p.Process("-c", "copy.yaml", "worker")
			top.AwaitReaders(p, 1)
			p.Write("old.yaml", editedConfig(p))
			_, own := p.Process("-c", "old.yaml", "worker")
			says(stray, standsBack)
			click(0, 20)
			reachesClicks(p, 120)
			e2e.Equal(t, "the site's worker has stood back", strings.Contains(own.String(), standsBack), false)

			p.Write("feeder.yaml", moved)
			p.Feeder(0, "apply")
			says(own, standsBack)
			click(20, 30)
			reachesClicks(p, 130)
		})
	}
}

func TestEventsThatTheWrongFirstWorkerReadReachTheSiteOnceItIsApplied(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	p.Write("copy.yaml", editedConfig(p, inSecondDatabase(p)...))
	p.Land("2026-03-01", e2e.ClicksOf(100))
	p.Feeder(0, "-c", filepath.Join(p.Dir, "copy.yaml"), "run", "users", "--worker")
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	e2e.Must(t, p.Temporal().TerminateWorkflow(t.Context(), p.Site+"/users/stores", "", "as if no command had named the stores"))

	p.Process("-c", "copy.yaml", "worker")
	top.AwaitReaders(p, 1)
	_, own := p.Worker()
	testwait.Until(t, "the site's worker stands back", func() bool { return strings.Contains(own.String(), "not consuming") })
	top.Produce(kafka.Record{Time: e2e.March("02 10:00"), Value: []byte(e2e.EventOf("e", 1, "02 10:00", `"clicks":1`))})
	testwait.Until(t, "the other Redis has the event", func() bool {
		return strings.Contains(p.Feeder(0, "-c", filepath.Join(p.Dir, "copy.yaml"), "get", "users", "1", "--json"), `"clicks":101`)
	})
	e2e.Contains(t, disagreement(p), "uses another Redis")
	p.Feeder(0, "apply")
	reachesClicks(p, 101)
}

func TestAWorkerReadsNoEventsByOlderSettingsThanTheAppliedOnes(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "latest: clicks")
	p.Write("copy.yaml", editedConfig(p))
	p.Write("feeder.yaml", editedConfig(p, "latest: clicks", "sum: clicks"))
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	p.Feeder(0, "apply")
	top.Produce(kafka.Record{Time: e2e.March("02 10:00"), Value: []byte(e2e.EventOf("e", 1, "02 10:00", `"clicks":1`))})

	_, old := p.Process("-c", "copy.yaml", "worker")
	testwait.Until(t, "the worker stands back", func() bool { return strings.Contains(old.String(), "older than the one applied") })
	p.Write("copy.yaml", editedConfig(p))
	reachesClicks(p, 101)
}

func reachesClicks(p *e2e.Project, n int) {
	p.T.Helper()
	want := fmt.Sprintf(`{"clicks":%d}`, n)
	testwait.Until(p.T, "user 1 has "+want, func() bool { return string(p.Get("1").Value) == want })
}
