package workflows

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
)

// A script is a run of a workflow whose steps are stood in for. It is written in the names and the JSON that Temporal records.
type script struct {
	name, workflow string
	// kind is the pipeline's, if that is not the workflow's name. Settings and input are further fields of JSON objects.
	kind, settings, input string
	scheduled             bool
	// answers has, by a step's name without its kind, what each call returns. The last answer is repeated.
	answers map[string][]string
	// steps and outcome are what the run must come to.
	steps   string
	outcome receipt.Outcome
}

// The answers that are no result.
const (
	refused   = "is refused"
	stuck     = "is stuck"
	cancelled = "is cancelled"
)

var usualAnswers = map[string]string{
	"lease":          `{"turn":7,"generation":3}`,
	"fetch":          `{"version":"v2","state":"loading","tasks":[{"version":"v2","end":1}],"id":"c1"}`,
	"snapshot.fetch": `{"version":"v2","state":"loading","writing":"2026-03-01T00:00:00Z","written":"2026-03-01T00:01:00Z"}`,
	"discard":        `{"live":"v1"}`,
	"choose_held":    `{"version":"v2","state":"held","id":"h1"}`,
	"choose_earlier": `{"version":"v1","state":"previous"}`,
	"open":           `{"index":"i1"}`,
	"write":          `{"read":1,"written":1}`,
	"advance":        `{"last":true}`,
	"realtime":       `{"counts":{"read":1,"written":1}}`,
}

// A performance is what came of a script.
type performance struct {
	mu      sync.Mutex
	steps   []string
	inputs  []json.RawMessage
	alert   bool
	receipt receipt.Receipt
}

// perform runs the script. If mishap is set, it is the answer to the step at that index.
func (s script) perform(t *testing.T, at int, mishap string) *performance {
	t.Helper()
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
	env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	began := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	env.SetStartTime(began)
	for name, definition := range map[string]any{
		FeaturesType: Features, ListsType: Lists, VectorsType: Vectors, TagsType: Tags, RulesType: Rules, RealtimeType: Realtime,
		ReconcileType: Reconcile, ApproveType: Approve, RejectType: Reject, RollbackType: Rollback, ConfirmType: Confirm,
		"follower": func(workflow.Context, RunInput) error { return nil },
	} {
		env.RegisterWorkflowWithOptions(definition, workflow.RegisterOptions{Name: name})
	}
	if s.scheduled {
		due := temporal.NewSearchAttributeKeyTime("TemporalScheduledStartTime").ValueSet(began)
		if err := env.SetTypedSearchAttributesOnStart(temporal.NewSearchAttributes(due)); err != nil {
			t.Fatal(err)
		}
	}
	p, over := &performance{}, make(chan struct{})
	defer close(over)
	kind := cmp.Or(s.kind, s.workflow)
	standIn := func(ctx context.Context, call struct{ Input json.RawMessage }) (json.RawMessage, error) {
		name := strings.TrimPrefix(activity.GetInfo(ctx).ActivityType.Name, kind+".")
		index, repeats := p.note(name, call.Input)
		answer := s.answer(name, repeats)
		if index == at && mishap != "" {
			answer = mishap
		}
		switch answer {
		case refused:
			return nil, failure(fault.Refused, "no")
		case stuck:
			return nil, failure(fault.Stuck, "stuck")
		case cancelled:
			env.CancelWorkflow()
			<-over
			return nil, context.Canceled
		}
		return json.RawMessage(answer), nil
	}
	names := strings.Fields(s.steps + " discard retire finish")
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !slices.Contains([]string{"prepare", "wait", "lease", "finish"}, name) {
			name = kind + "." + name
		}
		env.RegisterActivityWithOptions(standIn, activity.RegisterOptions{Name: name})
	}
	env.ExecuteWorkflow(s.workflow, json.RawMessage(`{`+s.input+`"pipeline":"p"}`))

	err := env.GetWorkflowError()
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		err = failed.Details(&p.receipt)
	} else if ended, ok := errors.AsType[*temporal.CanceledError](err); ok {
		err = ended.Details(&p.receipt)
	} else if err == nil {
		err = env.GetWorkflowResult(&p.receipt)
	}
	if err != nil {
		t.Fatalf("%s: no receipt after %v: %v", s.name, p.steps, err)
	}
	return p
}

func (s script) answer(name string, repeats int) string {
	if answers := s.answers[name]; answers != nil {
		return answers[min(repeats, len(answers)-1)]
	}
	if name == "prepare" {
		return fmt.Sprintf(`{%s"name":"p","kind":%q}`, cmp.Or(s.settings, fromFile), cmp.Or(s.kind, s.workflow))
	}
	return cmp.Or(usualAnswers[name], "null")
}

// note returns the step's index in the run, and how often it was called before.
func (p *performance) note(name string, input json.RawMessage) (index, repeats int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, earlier := range p.steps {
		if earlier == name {
			repeats++
		}
	}
	var end struct{ Alert bool }
	if name == "finish" && json.Unmarshal(input, &end) == nil {
		p.alert = end.Alert
	}
	p.steps, p.inputs = append(p.steps, name), append(p.inputs, input)
	return len(p.steps) - 1, repeats
}

// ending tells of the steps from an index on, and of how the run ended.
func (p *performance) ending(from int) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var words []string
	for i := from; i < len(p.steps); i++ {
		word := p.steps[i]
		if word == "discard" {
			word += "(" + string(p.inputs[i]) + ")"
		}
		words = append(words, word)
	}
	r := p.receipt
	words = append(words, "=>", string(r.Outcome))
	if r.Error != "" {
		words = append(words, fmt.Sprintf("at %s %q", r.Step, r.Error))
	}
	if p.alert {
		words = append(words, "+alert")
	}
	if len(r.Warnings) > 0 {
		words = append(words, "+warning")
	}
	if len(r.Followers) > 0 {
		words = append(words, "+follower")
	}
	return strings.Join(words, " ")
}
