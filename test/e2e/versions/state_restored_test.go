package versions

import (
	"slices"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/test/e2e"
)

// dumpKeys saves the site's keys that hold part, and returns what puts them back as they are, as a restore from a dump does.
func dumpKeys(p *e2e.Project, part string) (restore func()) {
	p.T.Helper()
	ctx, client, dumps := p.T.Context(), p.Redis(), map[string]string{}
	for _, key := range p.Keys(part) {
		dumps[key] = client.Dump(ctx, key).Val()
	}
	return func() {
		p.T.Helper()
		p.WipeKeys(part)
		for key, dump := range dumps {
			e2e.Must(p.T, client.Restore(ctx, key, 0, dump).Err())
		}
	}
}

func heldBy(p *e2e.Project, checks ...string) receipt.Receipt {
	p.T.Helper()
	r := p.Do(e2e.ExitHeld, "run")
	for _, check := range checks {
		e2e.Equal(p.T, check+" is among "+r.Error, slices.Contains(r.Findings.Failed().Names(), check), true)
	}
	return r
}

func TestRestoreThatUndoesARollbackAlertsAndHolds(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Worker()
	good := p.Publish(e2e.Users(20, "good"))
	bad := p.Publish(e2e.Users(20, "bad"))
	restore := dumpKeys(p, "features:")
	p.Do(0, "rollback")

	restore()
	e2e.Equal(t, "alerts", p.Alerts(), "restored")
	e2e.Contains(t, p.Feeder(1, "status", "--check"), good.Version, bad.Version)
	heldBy(p, "restored", "rollback")
	p.Do(0, "rollback")
	p.Serves(good.Version, "good")
	e2e.Equal(t, "alerts after the rollback is repeated", p.Alerts(), "")

	restore()
	e2e.Equal(t, "outcome", p.Do(0, "rollback", "--to", bad.Version).Outcome, receipt.RolledBack)
	p.Serves(bad.Version, "bad")
	e2e.Equal(t, "alerts after the restored version is accepted", p.Alerts(), "")
}

func TestWipedStoreIsCheckedAgainstWhatTheLedgerRemembers(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake)
	p.Worker()
	p.Land("2026-03-02", e2e.Users(1000, "whole"))
	p.Do(0, "run")
	oldLedger := dumpKeys(p, "ledger:")
	p.WipeKeys("features:")
	e2e.Equal(t, "alerts", p.Alerts(), "restored")

	p.Land("2026-03-03", "id,edition\n1,short\n2,short\n3,short\n")
	held := heldBy(p, "restored", "row_count.max_drop")
	e2e.Contains(t, held.Error, "age")
	e2e.Equal(t, "a repeat holds the same version", heldBy(p, "restored").Version, held.Version)
	e2e.Contains(t, p.Do(e2e.ExitHeld, "run", "--dry-run").Error, "row_count.max_drop")

	p.Land("2026-03-01", e2e.Users(1000, "older"))
	p.Configure("source: {file: lake/dt=2026-03-01}\nkey: id")
	p.HasWorker = false
	e2e.Contains(t, p.Do(1, "run").Error, "older than the live version")

	p.Serves(p.Do(0, "approve").Version, "short")
	e2e.Equal(t, "restored fires", strings.Contains(p.Alerts(), "restored"), false)
	oldLedger()
	e2e.Equal(t, "restored fires for a ledger that is behind", strings.Contains(p.Alerts(), "restored"), false)
	p.WipeKeys("ledger:")
	e2e.Equal(t, "restored fires for a ledger that is lost", strings.Contains(p.Alerts(), "restored"), false)
}

func TestVersionThatWasHeldInTheDumpCannotBeApproved(t *testing.T) {
	p := e2e.NewProjectOf(t, spec.Lists, localstack.Redis, oneList+"group_by: genre\nvalidate: {row_count: {max_drop: 10%}}")
	p.Worker()
	p.Publish(plays(2, 50, 1))
	p.Write("users.csv", plays(2, 5, 2))
	heldBy(p, "row_count.max_drop")
	restore := dumpKeys(p, "lists:")
	p.Publish(plays(2, 50, 3))

	restore()
	e2e.Equal(t, "kind", p.Do(1, "approve").ErrorKind, fault.Refused)
	e2e.Equal(t, "alerts", p.Alerts(), "restored")
	heldBy(p, "restored")
	p.Do(0, "approve")
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestAliasDoesNotFollowARestoredCatalog(t *testing.T) {
	v := e2e.NewVectorProject(t, localstack.Milvus, e2e.EmbeddingsFile)
	v.Publish(e2e.Embeddings(40, 1))
	v.Publish(e2e.Embeddings(40, 2))
	restore := dumpKeys(v.Project, "vectors:")
	v.Do(0, "rollback")

	restore()
	e2e.Contains(t, v.Alerts(), "restored")
	heldBy(v.Project, "restored", "rollback")
	v.AliasAnswers(1)
	v.Answers(v.Do(0, "approve").Version, 2)
	e2e.Equal(t, "alerts", v.Alerts(), "")
}
