package test

import (
	"encoding/json"
	"fmt"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/workflows"
)

func TestAnUnknownFieldInAWorkflowsInputIsRefusedByName(t *testing.T) {
	p := newProject(t, fromFile)
	p.others = "  editorial: {kind: rules, source: {file: rules.jsonl}}\n"
	p.configure(p.pipeline)
	p.write("users.csv", users(20, "a"))
	p.write("rules.jsonl", blockRule("first", "1", 0)+"\n")
	p.worker()
	c := p.temporal()
	refusal := func(workflow, field string) string {
		return fmt.Sprint(p.fromUI(c, workflow+field, workflow, `{"pipeline":"users","`+field+`":true}`).Get(t.Context(), nil))
	}
	for _, workflow := range []string{"features", "vectors", "lists", "tags", "rules", "realtime", "stream", "reconcile", "approve", "reject", "rollback"} {
		contains(t, refusal(workflow, "dryrun"), `unknown field "dryrun"`)
	}
	contains(t, refusal("features", "dry-run"), `did you mean "dry_run"?`)
	contains(t, refusal("rollback", "dry_run"), `unknown field "dry_run"`)
	contains(t, refusal("realtime", "dry_run"), `takes no "dry_run"`)
	empty := p.fromUI(c, "empty", "features", `{"pipeline":"users","partition":""}`).Get(t.Context(), nil)
	contains(t, fmt.Sprint(empty), `"partition" is empty`)
	equal(t, "states", p.states(), "")

	resident := workflows.StreamID(p.site, "editorial")
	testwait.Until(t, "the resident workflow takes a signal", func() bool {
		return c.SignalWorkflow(t.Context(), resident, "", workflows.PullSignal, json.RawMessage(`{"dry_run":true}`)) == nil
	})
	var state workflows.StreamStatus
	testwait.Until(t, "the signal is refused", func() bool {
		answer, err := c.QueryWorkflow(t.Context(), resident, "", workflows.StatusQuery)
		return err == nil && answer.Get(&state) == nil && state.Refused != ""
	})
	contains(t, state.Refused, `unknown field "dry_run"`)
}
