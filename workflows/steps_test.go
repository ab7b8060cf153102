package workflows

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/run/receipt"
)

var rewrite = flag.Bool("rewrite", false, "write the files in testdata anew")

const (
	fromFile     = `"source":{"file":"lake/dt=*"},`
	fromDatabase = `"source":{"database":{"url":"postgres://db"}},`
	withEvents   = fromFile + `"realtime":{"time":"at"},"followers":[{"name":"next","kind":"follower"}],`
	asDryRun     = `"dry_run":true,`
	repair       = `"repair":true,`

	failedCheck = `[{"check":"row_count","failed":true}]`
	heldAnswer  = `{"findings":` + failedCheck + `,"hold":"h1","version":"h1"}`
	differs     = `{"version":"v1","differences":{"missing":1}}`
)

type answers = map[string][]string

func versionScripts() []script {
	const load = "prepare lease fetch load validate publish confirm"
	return []script{
		{name: "features", workflow: FeaturesType, steps: load + " retire finish", outcome: receipt.Published},
		{name: "lists", workflow: ListsType, steps: load + " retire finish", outcome: receipt.Published},
		{
			name: "vectors, on a schedule", workflow: VectorsType, scheduled: true,
			steps: "prepare wait lease fetch sift load index validate warm publish confirm retire finish", outcome: receipt.Published,
		},
		{
			name: "features from a database", workflow: FeaturesType, settings: fromDatabase, scheduled: true,
			steps: "prepare lease snapshot.fetch validate publish confirm retire finish", outcome: receipt.Published,
		},
		{
			name: "vectors from a database", workflow: VectorsType, settings: fromDatabase,
			steps: "prepare lease snapshot.fetch index validate warm publish confirm retire finish", outcome: receipt.Published,
		},
		{
			name: "features with events and a follower", workflow: FeaturesType, settings: withEvents,
			steps: load + " lease realtime finish retire finish", outcome: receipt.Published,
		},
		{
			name: "held features with events", workflow: FeaturesType, settings: withEvents, answers: answers{"validate": {heldAnswer}},
			steps: "prepare lease fetch load validate lease realtime finish retire finish", outcome: receipt.Held,
		},
		{
			name: "input that is live", workflow: FeaturesType, answers: answers{"fetch": {`{"version":"v1","state":"live"}`}},
			steps: "prepare lease fetch confirm retire finish", outcome: receipt.Unchanged,
		},
		{
			name: "input that is live and unconfirmed", workflow: VectorsType,
			answers: answers{"fetch": {`{"version":"v2","state":"live","unconfirmed":true}`}},
			steps:   "prepare lease fetch confirm retire finish", outcome: receipt.Unchanged,
		},
		{
			name: "input that is held", workflow: ListsType,
			answers: answers{"fetch": {`{"version":"v2","state":"held","failed":` + failedCheck + `}`}},
			steps:   "prepare lease fetch retire finish", outcome: receipt.Held,
		},
		{
			name: "a version that readers do not see", workflow: FeaturesType, answers: answers{"confirm": {stuck}},
			steps: load + " discard retire finish", outcome: receipt.Failed,
		},
		{
			name: "a first version that readers do not see", workflow: ListsType, answers: answers{"confirm": {stuck}, "discard": {`{}`}},
			steps: load + " discard retire finish", outcome: receipt.Failed,
		},
		{name: "a dry run", workflow: FeaturesType, input: asDryRun, steps: "prepare rehearse", outcome: receipt.Passed},
		{name: "the wrong kind", workflow: VectorsType, kind: "lists", steps: "prepare finish", outcome: receipt.Failed},
		{name: "a backfill of versions", workflow: ListsType, input: `"from":"7",`, steps: "prepare finish", outcome: receipt.Failed},
		{
			name: "a partition of a database", workflow: FeaturesType, settings: fromDatabase, input: `"partition":"2026-03-01",`,
			steps: "prepare finish", outcome: receipt.Failed,
		},
		{
			name: "events", workflow: RealtimeType, kind: "features", settings: withEvents,
			steps: "prepare lease realtime finish", outcome: receipt.Published,
		},
	}
}

func operatorScripts() []script {
	unconfirmed := func(more string) answers {
		return answers{"find_unconfirmed": {`{` + more + `"version":"v2","workflow_id":"w"}`}}
	}
	return []script{
		{
			name: "approve features", workflow: ApproveType, kind: "features",
			steps: "prepare choose_held lease publish confirm retire finish", outcome: receipt.Published,
		},
		{
			name: "approve vectors", workflow: ApproveType, kind: "vectors",
			steps: "prepare choose_held lease warm publish confirm retire finish", outcome: receipt.Published,
		},
		{
			name: "reject lists", workflow: RejectType, kind: "lists",
			steps: "prepare choose_held reject retire finish", outcome: receipt.Rejected,
		},
		{
			name: "roll features back", workflow: RollbackType, kind: "features",
			steps: "prepare choose_earlier rollback confirm retire finish", outcome: receipt.RolledBack,
		},
		{
			name: "roll vectors back", workflow: RollbackType, kind: "vectors",
			steps: "prepare choose_earlier warm rollback confirm retire finish", outcome: receipt.RolledBack,
		},
		{
			name: "roll back to what is live", workflow: RollbackType, kind: "vectors",
			answers: answers{"choose_earlier": {`{"version":"v1","state":"live"}`}},
			steps:   "prepare choose_earlier confirm retire finish", outcome: receipt.Unchanged,
		},
		{
			name: "confirm a publish", workflow: ConfirmType, kind: "features", answers: unconfirmed(""),
			steps: "prepare find_unconfirmed lease find_unconfirmed confirm retire finish", outcome: receipt.Published,
		},
		{
			name: "confirm a rollback", workflow: ConfirmType, kind: "features", answers: unconfirmed(`"rolled_back":true,`),
			steps: "prepare find_unconfirmed confirm retire finish", outcome: receipt.RolledBack,
		},
		{name: "confirm nothing", workflow: ConfirmType, kind: "lists", steps: "prepare find_unconfirmed", outcome: receipt.Unchanged},
		{
			name: "reconcile features", workflow: ReconcileType, kind: "features", answers: answers{"reconcile": {differs}},
			steps: "prepare reconcile retire finish", outcome: receipt.Differs,
		},
		{
			name: "repair vectors", workflow: ReconcileType, kind: "vectors", input: repair, answers: answers{"reconcile": {differs}},
			steps: "prepare reconcile lease fetch sift load index validate warm publish confirm retire finish", outcome: receipt.Repaired,
		},
		{
			name: "repair lists from a database", workflow: ReconcileType, kind: "lists", settings: fromDatabase, input: repair,
			answers: answers{"reconcile": {differs}},
			steps:   "prepare reconcile lease snapshot.fetch validate publish confirm retire finish", outcome: receipt.Repaired,
		},
	}
}

func tagsScripts() []script {
	const chunk = " fetch validate write confirm advance"
	return []script{
		{
			name: "two chunks, on a schedule", workflow: TagsType, scheduled: true, answers: answers{"advance": {`{}`, `{"last":true}`}},
			steps: "prepare wait lease open" + chunk + chunk + " finish", outcome: receipt.Published,
		},
		{
			name: "a scan that cannot be resumed", workflow: TagsType,
			answers: answers{"open": {`{"inherited":true}`, `{}`}, "fetch": {`{"restart":true}`, `{"id":"c1"}`}},
			steps:   "prepare lease open fetch open" + chunk + " finish", outcome: receipt.Published,
		},
		{
			name: "a held chunk", workflow: TagsType, answers: answers{"validate": {heldAnswer}},
			steps: "prepare lease open fetch validate finish", outcome: receipt.Held,
		},
		{name: "a dry run", workflow: TagsType, input: asDryRun, steps: "prepare rehearse", outcome: receipt.Passed},
		{
			name: "approve a chunk", workflow: ApproveType, kind: "tags", answers: answers{"advance": {`{}`, `{"last":true}`}},
			steps: "prepare choose_held lease approve write confirm advance open" + chunk + " finish", outcome: receipt.Published,
		},
		{
			name: "approve a repair", workflow: ApproveType, kind: "tags",
			answers: answers{"choose_held": {`{"id":"h1","repair":true}`}, "reconcile": {differs}},
			steps:   "prepare choose_held lease reconcile finish", outcome: receipt.Repaired,
		},
		{name: "reject", workflow: RejectType, kind: "tags", steps: "prepare choose_held lease reject finish", outcome: receipt.Rejected},
		{name: "reconcile", workflow: ReconcileType, kind: "tags", steps: "prepare lease reconcile finish", outcome: receipt.Matches},
		{name: "roll back", workflow: RollbackType, kind: "tags", steps: "prepare finish", outcome: receipt.Failed},
		{name: "confirm", workflow: ConfirmType, kind: "tags", steps: "prepare finish", outcome: receipt.Failed},
	}
}

func rulesScripts() []script {
	changed, held := answers{"reconcile": {differs}}, answers{"choose_held": {`"h1"`}, "approve": {differs}}
	return []script{
		{name: "a pull", workflow: RulesType, answers: changed, steps: "prepare lease reconcile confirm finish", outcome: receipt.Published},
		{
			name: "a pull after a replay", workflow: RulesType, settings: `"rules":{"topic":{"name":"cms"}},`, input: `"replay":true,`,
			steps: "prepare replay lease reconcile confirm finish", outcome: receipt.Unchanged,
		},
		{
			name: "a held pull", workflow: RulesType, answers: answers{"reconcile": {heldAnswer}},
			steps: "prepare lease reconcile finish", outcome: receipt.Held,
		},
		{name: "a dry run", workflow: RulesType, input: asDryRun, steps: "prepare reconcile", outcome: receipt.Passed},
		{name: "a backfill", workflow: RulesType, input: `"from":"7",`, steps: "prepare finish", outcome: receipt.Failed},
		{
			name: "approve", workflow: ApproveType, kind: "rules", answers: held,
			steps: "prepare choose_held lease approve confirm finish", outcome: receipt.Published,
		},
		{name: "reject", workflow: RejectType, kind: "rules", answers: held, steps: "prepare choose_held reject finish", outcome: receipt.Rejected},
		{name: "reconcile", workflow: ReconcileType, kind: "rules", answers: changed, steps: "prepare reconcile finish", outcome: receipt.Differs},
		{
			name: "repair", workflow: ReconcileType, kind: "rules", input: repair, answers: changed,
			steps: "prepare lease reconcile confirm finish", outcome: receipt.Repaired,
		},
		{name: "roll back", workflow: RollbackType, kind: "rules", steps: "prepare finish", outcome: receipt.Failed},
	}
}

func allScripts() map[string][]script {
	return map[string][]script{"versions": versionScripts(), "operator": operatorScripts(), "tags": tagsScripts(), "rules": rulesScripts()}
}

func TestEachWorkflowTakesItsStepsInOrder(t *testing.T) {
	for group, scripts := range allScripts() {
		for _, s := range scripts {
			p := s.perform(t, 0, "")
			if steps := strings.Join(p.steps, " "); steps != s.steps || p.receipt.Outcome != s.outcome {
				t.Errorf("%s, %s:\n got %s\nwant %s => %s", group, s.name, p.ending(0), s.steps, s.outcome)
			}
		}
	}
}

// The files in testdata say what follows a refusal, a spent budget and a cancellation at each step.
// Runs that are under way replay by the same steps, so a change to those needs a workflow version.
func TestWhatEachWorkflowUndoesAtEachStep(t *testing.T) {
	for group, scripts := range allScripts() {
		t.Run(group, func(t *testing.T) {
			var got strings.Builder
			for _, s := range scripts {
				s.writeEndings(t, &got)
			}
			path := "testdata/" + group + ".txt"
			if *rewrite {
				if err := os.WriteFile(path, []byte(got.String()), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), got.String()); diff != "" {
				t.Errorf("%s (-want +got):\n%s", path, diff)
			}
		})
	}
}

func (s script) writeEndings(t *testing.T, to *strings.Builder) {
	t.Helper()
	fmt.Fprintf(to, "%s: %s\n", s.name, s.perform(t, 0, "").ending(0))
	for at, name := range strings.Fields(s.steps) {
		mishaps := []string{refused, stuck, cancelled}
		if name == "discard" || name == "retire" || name == "finish" {
			mishaps = []string{stuck} // no cancellation reaches these
		}
		for _, mishap := range mishaps {
			fmt.Fprintf(to, "  %s %s: %s\n", name, mishap, s.perform(t, at, mishap).ending(at+1))
		}
	}
}
