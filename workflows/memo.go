package workflows

import (
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"feeder/internal/run/receipt"
)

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
