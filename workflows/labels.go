package workflows

import (
	"fmt"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// The search attributes, all of the type Keyword.
const (
	SiteAttribute     = "FeederSite"
	PipelineAttribute = "FeederPipeline"
	KindAttribute     = "FeederKind"
	OutcomeAttribute  = "FeederOutcome"
)

// SearchAttributes lists them.
func SearchAttributes() []string {
	return []string{SiteAttribute, PipelineAttribute, KindAttribute, OutcomeAttribute}
}

// running is the outcome attribute of a run that has none yet.
const running receipt.Outcome = "running"

type searchableKey struct{}

// Searchable tells a workflow that its namespace has the search attributes. To set one that it lacks would stall the run.
func Searchable(ctx workflow.Context) workflow.Context {
	return workflow.WithValue(ctx, searchableKey{}, true)
}

// label sets the search attributes.
func (r *run) label(outcome receipt.Outcome) {
	if r.searchable == nil {
		r.searchable = new(bool)
		// Workers may differ, so the first one's word is recorded.
		_ = workflow.SideEffect(r.ctx, func(ctx workflow.Context) any { return ctx.Value(searchableKey{}) != nil }).Get(r.searchable)
	}
	if *r.searchable {
		set := func(name, value string) temporal.SearchAttributeUpdate {
			return temporal.NewSearchAttributeKeyKeyword(name).ValueSet(fmt.Sprintf("%.200s", value))
		}
		// It fails only for a value that cannot be encoded.
		_ = workflow.UpsertTypedSearchAttributes(r.ctx, set(SiteAttribute, siteOf(workflow.GetInfo(r.ctx).TaskQueueName)),
			set(PipelineAttribute, r.Pipeline.Name), set(KindAttribute, string(r.Pipeline.Kind)), set(OutcomeAttribute, string(outcome)))
	}
}

// doing has each step in words.
var doing = map[spec.Step]string{
	spec.StepPrepare:   "preparing",
	spec.StepWait:      "waiting for the input to land",
	spec.StepLease:     "waiting for its turn",
	spec.StepFetch:     "reading the source",
	spec.StepSift:      "looking for duplicates",
	spec.StepLoad:      "loading",
	spec.StepIndex:     "building the index",
	spec.StepValidate:  "checking",
	spec.StepWarm:      "warming up",
	spec.StepPublish:   "switching to the new version",
	spec.StepWrite:     "writing",
	spec.StepConfirm:   "confirming that readers see it",
	spec.StepAdvance:   "keeping its place",
	spec.StepReconcile: "comparing source and target",
	spec.StepApply:     "applying changes",
	spec.StepRealtime:  "applying events",
	spec.StepRollback:  "rolling back",
	spec.StepDiscard:   "dropping the candidate",
	spec.StepRetire:    "deleting what is no longer needed",
	spec.StepFinish:    "filing the receipt",
}

// show sets the run's current details. They are Markdown, so they hold no text of a user's.
func (r *run) show(words string) {
	if r.receipt.Version != "" {
		words += ", version " + r.receipt.Version
	}
	if read := r.receipt.Counts.Read; read > 0 {
		words += fmt.Sprintf(", %d rows read and %d written", read, r.receipt.Counts.Written)
	}
	workflow.SetCurrentDetails(r.ctx, words)
}

// The fields of a workflow's memo that say who started it, and why. They are not in the input,
// because a worker refuses an input with a field that it does not know.
const (
	ByMemo     = "by"
	ReasonMemo = "reason"
)

// operatorOf reads the memo. A field that is missing, or is no string, stays empty.
func operatorOf(ctx workflow.Context) (operator receipt.Operator) {
	memo := workflow.GetInfo(ctx).Memo.GetFields()
	decoder := converter.GetDefaultDataConverter()
	_ = decoder.FromPayload(memo[ByMemo], &operator.By)         //workflowcheck:ignore
	_ = decoder.FromPayload(memo[ReasonMemo], &operator.Reason) //workflowcheck:ignore
	return operator
}
