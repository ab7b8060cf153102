package test

import (
	"fmt"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

func blockList(n int) (list []string) {
	for id := 1; id <= n; id++ {
		list = append(list, blockRule(fmt.Sprint("r", id), fmt.Sprint(id), 1))
	}
	return list
}

func TestAnEmptyOrShrunkenSnapshotIsHeld(t *testing.T) {
	p := newRulesProject(t, 1, "")
	p.cms.lists(2, blockList(1000)...)
	p.settledWorker()
	equal(t, "live rules", p.status().Live.Rows, 1000)

	p.cms.lists(3)
	r := p.do(3, "run")
	contains(t, r.Error, "row_count.max_drop", "1,000", " 0")
	equal(t, "alerts", p.alerts(), "held")
	p.takeDown("meanwhile")
	equal(t, "rules in force", p.reader.Current().Len(), 1001)
	equal(t, "outcome", p.do(0, "reject").Outcome, receipt.Rejected)
	equal(t, "alerts", p.alerts(), "")

	p.cms.lists(4, blockList(300)...)
	r = p.do(3, "run")
	contains(t, r.Error, "1,000", "300")
	equal(t, "live rules", p.status().Live.Rows, 1001)
	equal(t, "removed on approval", p.do(0, "approve", r.Version).Differences.Extra, 700)
	testwait.Until(t, "the reader has the smaller set", func() bool { return p.reader.Current().Len() == 301 })
	equal(t, "what is blocked", []bool{p.blocks("300"), p.blocks("301"), p.blocks("meanwhile")}, []bool{true, false, true})
	equal(t, "alerts", p.alerts(), "")

	t.Log("drift is reported, and mended only on request")
	p.cms.lists(6, append(blockList(298), blockRule("r299", "other", 5), blockRule("new", "new", 5))...)
	drift := func(r receipt.Receipt) string { return string(r.Outcome) + ": " + r.Differences.String() }
	equal(t, "a dry run", drift(p.do(0, "run", "--dry-run")), "passed: 1 missing, 1 stale, 1 extra")
	equal(t, "comparing", drift(p.do(1, "reconcile")), "differs: 1 missing, 1 stale, 1 extra")
	equal(t, "the forgotten rule", p.stored("r300").Item, "300")
	equal(t, "repairing", drift(p.do(0, "reconcile", "--repair")), "repaired: 1 missing, 1 stale, 1 extra")
	equal(t, "the three rules", []string{p.stored("r299").Item, p.stored("r300").Item, p.stored("new").Item}, []string{"other", "", "new"})
	equal(t, "comparing again", drift(p.do(0, "reconcile")), "matches: 0 missing, 0 stale, 0 extra")
	contains(t, p.feeder(1, "rollback", p.name), "keeps no versions")
}

func TestASnapshotWithoutATimeMustLackARuleTwice(t *testing.T) {
	p := newProjectOf(t, spec.Rules, localstack.Redis, "source: {file: rules.csv}\nreconcile: {spacing: 0s}\nvalidate: {invalid_rows: 50%}")
	const listed = "id,updated_at,action,item\nkept,2026-03-01 10:00:00,block,1\n"
	p.write("rules.csv", listed+"forgotten,2026-03-01 10:00:00,block,2\nodd,2026-03-01 10:00:00,banish,3\n")
	equal(t, "counts", p.do(0, "run").Counts, receipt.Counts{Read: 3, Written: 2, DeadLettered: 1})
	contains(t, report[dlq.DeadLetter](p, "dlq", "list", p.name)[0].Reason, "banish")

	p.write("rules.csv", listed)
	equal(t, "pending", p.do(0, "run").Differences.Pending, 1)
	equal(t, "found after one pull", p.get("forgotten").Found, true)
	equal(t, "outcome", p.do(0, "run").Outcome, receipt.Published)
	equal(t, "found after two", []bool{p.get("kept").Found, p.get("forgotten").Found}, []bool{true, false})
	equal(t, "dead letters", p.status().DeadLetters, 0)
}
