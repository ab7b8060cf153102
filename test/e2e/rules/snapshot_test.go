package rules

import (
	"fmt"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/test/e2e"
)

func blockList(n int) (list []string) {
	for id := 1; id <= n; id++ {
		list = append(list, e2e.BlockRule(fmt.Sprint("r", id), fmt.Sprint(id), 1))
	}
	return list
}

func TestAnEmptyOrShrunkenSnapshotIsHeld(t *testing.T) {
	p := e2e.NewRulesProject(t, 1, "")
	p.Cms.Lists(2, blockList(1000)...)
	settledWorker(p)
	e2e.Equal(t, "live rules", p.Status().Live.Rows, 1000)

	p.Cms.Lists(3)
	r := p.Do(3, "run")
	e2e.Contains(t, r.Error, "row_count.max_drop", "1,000", " 0")
	e2e.Equal(t, "alerts", p.Alerts(), "held")
	takeDown(p, "meanwhile")
	e2e.Equal(t, "rules in force", p.Reader.Current().Len(), 1001)
	e2e.Equal(t, "outcome", p.Do(0, "reject").Outcome, receipt.Rejected)
	e2e.Equal(t, "alerts", p.Alerts(), "")

	p.Cms.Lists(4, blockList(300)...)
	r = p.Do(3, "run")
	e2e.Contains(t, r.Error, "1,000", "300")
	e2e.Equal(t, "live rules", p.Status().Live.Rows, 1001)
	e2e.Equal(t, "removed on approval", p.Do(0, "approve", r.Version).Differences.Extra, 700)
	testwait.Until(t, "the reader has the smaller set", func() bool { return p.Reader.Current().Len() == 301 })
	e2e.Equal(t, "what is blocked", []bool{blocks(p, "300"), blocks(p, "301"), blocks(p, "meanwhile")}, []bool{true, false, true})
	e2e.Equal(t, "alerts", p.Alerts(), "")

	t.Log("drift is reported, and mended only on request")
	p.Cms.Lists(6, append(blockList(298), e2e.BlockRule("r299", "other", 5), e2e.BlockRule("new", "new", 5))...)
	drift := func(r receipt.Receipt) string { return string(r.Outcome) + ": " + r.Differences.String() }
	e2e.Equal(t, "a dry run", drift(p.Do(0, "run", "--dry-run")), "passed: 1 missing, 1 stale, 1 extra")
	e2e.Equal(t, "comparing", drift(p.Do(1, "reconcile")), "differs: 1 missing, 1 stale, 1 extra")
	e2e.Equal(t, "the forgotten rule", stored(p, "r300").Item, "300")
	e2e.Equal(t, "repairing", drift(p.Do(0, "reconcile", "--repair")), "repaired: 1 missing, 1 stale, 1 extra")
	e2e.Equal(t, "the three rules", []string{stored(p, "r299").Item, stored(p, "r300").Item, stored(p, "new").Item}, []string{"other", "", "new"})
	e2e.Equal(t, "comparing again", drift(p.Do(0, "reconcile")), "matches: 0 missing, 0 stale, 0 extra")
	e2e.Contains(t, p.Feeder(1, "rollback", p.Name), "keeps no versions")
}

func TestASnapshotWithoutATimeMustLackARuleTwice(t *testing.T) {
	p := e2e.NewProjectOf(t, spec.Rules, localstack.Redis, "source: {file: rules.csv}\nreconcile: {spacing: 0s}\nvalidate: {invalid_rows: 50%}")
	const listed = "id,updated_at,action,item\nkept,2026-03-01 10:00:00,block,1\n"
	p.Write("rules.csv", listed+"forgotten,2026-03-01 10:00:00,block,2\nodd,2026-03-01 10:00:00,banish,3\n")
	e2e.Equal(t, "counts", p.Do(0, "run").Counts, receipt.Counts{Read: 3, Written: 2, DeadLettered: 1})
	e2e.Contains(t, e2e.Report[dlq.DeadLetter](p, "dlq", "list", p.Name)[0].Reason, "banish")

	p.Write("rules.csv", listed)
	e2e.Equal(t, "pending", p.Do(0, "run").Differences.Pending, 1)
	e2e.Equal(t, "found after one pull", p.Get("forgotten").Found, true)
	e2e.Equal(t, "outcome", p.Do(0, "run").Outcome, receipt.Published)
	e2e.Equal(t, "found after two", []bool{p.Get("kept").Found, p.Get("forgotten").Found}, []bool{true, false})
	e2e.Equal(t, "dead letters", p.Status().DeadLetters, 0)
}
