package operations

import (
	"encoding/json"
	"fmt"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/test/e2e"
	"feeder/workflows"
)

func TestAnUnknownFieldInAWorkflowsInputIsRefusedByName(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Others = "  editorial: {kind: rules, source: {file: rules.jsonl}}\n"
	p.Configure(p.Pipeline)
	p.Write("users.csv", e2e.Users(20, "a"))
	p.Write("rules.jsonl", e2e.BlockRule("first", "1", 0)+"\n")
	p.Worker()
	c := p.Temporal()
	refusal := func(workflow, field string) string {
		return fmt.Sprint(p.FromUI(c, workflow+field, workflow, `{"pipeline":"users","`+field+`":true}`).Get(t.Context(), nil))
	}
	for _, workflow := range []string{"features", "vectors", "lists", "tags", "rules", "realtime", "stream", "reconcile", "approve", "reject", "rollback"} {
		e2e.Contains(t, refusal(workflow, "dryrun"), `unknown field "dryrun"`)
	}
	e2e.Contains(t, refusal("features", "dry-run"), `did you mean "dry_run"?`)
	e2e.Contains(t, refusal("rollback", "dry_run"), `unknown field "dry_run"`)
	e2e.Contains(t, refusal("realtime", "dry_run"), `takes no "dry_run"`)
	empty := p.FromUI(c, "empty", "features", `{"pipeline":"users","partition":""}`).Get(t.Context(), nil)
	e2e.Contains(t, fmt.Sprint(empty), `"partition" is empty`)
	e2e.Equal(t, "states", p.States(), "")

	resident := workflows.StreamID(p.Site, "editorial")
	testwait.Until(t, "the resident workflow takes a signal", func() bool {
		return c.SignalWorkflow(t.Context(), resident, "", workflows.PullSignal, json.RawMessage(`{"dry_run":true}`)) == nil
	})
	var state workflows.StreamStatus
	testwait.Until(t, "the signal is refused", func() bool {
		answer, err := c.QueryWorkflow(t.Context(), resident, "", workflows.StatusQuery)
		return err == nil && answer.Get(&state) == nil && state.Refused != ""
	})
	e2e.Contains(t, state.Refused, `unknown field "dry_run"`)
}
