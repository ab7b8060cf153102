package test

import (
	"slices"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// dumpKeys saves the site's keys that hold part, and returns what puts them back as they are, as a restore from a dump does.
func (p *project) dumpKeys(part string) (restore func()) {
	p.t.Helper()
	ctx, client, dumps := p.t.Context(), p.redis(), map[string]string{}
	for _, key := range p.keys(part) {
		dumps[key] = client.Dump(ctx, key).Val()
	}
	return func() {
		p.t.Helper()
		p.wipeKeys(part)
		for key, dump := range dumps {
			must(p.t, client.Restore(ctx, key, 0, dump).Err())
		}
	}
}

func (p *project) wipeKeys(part string) {
	p.t.Helper()
	must(p.t, p.redis().Del(p.t.Context(), p.keys(part)...).Err())
}

func (p *project) heldBy(checks ...string) receipt.Receipt {
	p.t.Helper()
	r := p.do(exitHeld, "run")
	for _, check := range checks {
		equal(p.t, check+" is among "+r.Error, slices.Contains(r.Findings.Failed().Names(), check), true)
	}
	return r
}

func TestRestoreThatUndoesARollbackAlertsAndHolds(t *testing.T) {
	p := newProject(t, fromFile)
	p.worker()
	good := p.publish(users(20, "good"))
	bad := p.publish(users(20, "bad"))
	restore := p.dumpKeys("features:")
	p.do(0, "rollback")

	restore()
	equal(t, "alerts", p.alerts(), "restored")
	contains(t, p.feeder(1, "status", "--check"), good.Version, bad.Version)
	p.heldBy("restored", "rollback")
	p.do(0, "rollback")
	p.serves(good.Version, "good")
	equal(t, "alerts after the rollback is repeated", p.alerts(), "")

	restore()
	equal(t, "outcome", p.do(0, "rollback", "--to", bad.Version).Outcome, receipt.RolledBack)
	p.serves(bad.Version, "bad")
	equal(t, "alerts after the restored version is accepted", p.alerts(), "")
}

func TestWipedStoreIsCheckedAgainstWhatTheLedgerRemembers(t *testing.T) {
	p := newProject(t, fromLake)
	p.worker()
	p.land("2026-03-02", users(1000, "whole"))
	p.do(0, "run")
	oldLedger := p.dumpKeys("ledger:")
	p.wipeKeys("features:")
	equal(t, "alerts", p.alerts(), "restored")

	p.land("2026-03-03", "id,edition\n1,short\n2,short\n3,short\n")
	held := p.heldBy("restored", "row_count.max_drop")
	contains(t, held.Error, "age")
	equal(t, "a repeat holds the same version", p.heldBy("restored").Version, held.Version)
	contains(t, p.do(exitHeld, "run", "--dry-run").Error, "row_count.max_drop")

	p.land("2026-03-01", users(1000, "older"))
	p.configure("source: {file: lake/dt=2026-03-01}\nkey: id")
	p.hasWorker = false
	contains(t, p.do(1, "run").Error, "older than the live version")

	p.serves(p.do(0, "approve").Version, "short")
	equal(t, "restored fires", strings.Contains(p.alerts(), "restored"), false)
	oldLedger()
	equal(t, "restored fires for a ledger that is behind", strings.Contains(p.alerts(), "restored"), false)
	p.wipeKeys("ledger:")
	equal(t, "restored fires for a ledger that is lost", strings.Contains(p.alerts(), "restored"), false)
}

func TestVersionThatWasHeldInTheDumpCannotBeApproved(t *testing.T) {
	p := newProjectOf(t, spec.Lists, localstack.Redis, oneList+"group_by: genre\nvalidate: {row_count: {max_drop: 10%}}")
	p.worker()
	p.publish(plays(2, 50, 1))
	p.write("users.csv", plays(2, 5, 2))
	p.heldBy("row_count.max_drop")
	restore := p.dumpKeys("lists:")
	p.publish(plays(2, 50, 3))

	restore()
	equal(t, "kind", p.do(1, "approve").ErrorKind, fault.Refused)
	equal(t, "alerts", p.alerts(), "restored")
	p.heldBy("restored")
	p.do(0, "approve")
	equal(t, "alerts", p.alerts(), "")
}

func TestAliasDoesNotFollowARestoredCatalog(t *testing.T) {
	v := newVectorProject(t, localstack.Milvus, embeddingsFile)
	v.publish(embeddings(40, 1))
	v.publish(embeddings(40, 2))
	restore := v.dumpKeys("vectors:")
	v.do(0, "rollback")

	restore()
	contains(t, v.alerts(), "restored")
	v.heldBy("restored", "rollback")
	v.aliasAnswers(1)
	v.answers(v.do(0, "approve").Version, 2)
	equal(t, "alerts", v.alerts(), "")
}
