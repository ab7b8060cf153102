package workflows

import (
	"go.temporal.io/sdk/workflow"

	"feeder/activities/rules"
	"feeder/activities/step"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Rules pulls a pipeline's full set of rules once, and makes the store match it. Changes go on being applied meanwhile.
func Rules(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, in.action(), func(base *run) error {
		r := newRulesRun(base)
		if err := r.admit(spec.Rules, in, "reads everything"); err != nil {
			return err
		}
		if in.DryRun {
			pulled, err := call(r.run, rules.Reconcile, rules.Pull{Choice: in.choice()})
			if err != nil {
				return err
			}
			r.receipt.Outcome = receipt.Passed
			return r.pulled(pulled)
		}
		if in.Replay && r.Pipeline.Rules.Topic.Name != "" && r.Pipeline.Disputed == "" {
			replayed, err := call(r.run, rules.Replay, step.None{})
			r.receipt.Events = &replayed
			if err != nil {
				return err
			}
		}
		return r.pull(in.choice(), in.Reason != ReasonStart && in.Reason != ReasonGap)
	})
}

// rulesRun is the engine of rules. It undoes nothing: what a snapshot has written stays, and the next pull completes it.
type rulesRun struct{ unversioned }

func newRulesRun(r *run) rulesRun { return rulesRun{unversioned{r, "run it"}} }

func (r rulesRun) pull(choice step.Choice, endsGap bool) error {
	if err := r.takeLease(); err != nil {
		return err
	}
	pulled, err := call(r.run, rules.Reconcile, rules.Pull{Choice: choice, Apply: true, EndsGap: endsGap})
	if err != nil {
		return err
	}
	return r.confirm(pulled)
}

func (r rulesRun) pulled(result step.Reconciled) error {
	r.about(result.Summary, result.Warnings)
	r.receipt.Counts, r.receipt.Differences = result.Counts, &result.Differences
	return r.holdFor(result.Findings)
}

func (r rulesRun) confirm(result step.Reconciled) (err error) {
	if err := r.pulled(result); err != nil {
		return err
	}
	r.receipt.Times.Written = now(r.ctx)
	if r.receipt.Version, err = call(r.run, rules.Confirm, step.None{}); err != nil {
		return err
	}
	r.receipt.Outcome, r.receipt.Times.Confirmed = receipt.Unchanged, now(r.ctx)
	if found := result.Differences; result.Counts.Written > 0 || found.Total() > found.Pending {
		r.receipt.Outcome = receipt.Published
	}
	return nil
}

func (r rulesRun) reconcile(repair bool) error {
	if !repair {
		pulled, err := call(r.run, rules.Reconcile, rules.Pull{})
		if err != nil {
			return err
		}
		// Comparing holds nothing, and a rule that one pull lacks is a difference already.
		pulled.Version, pulled.Findings, pulled.Warnings, pulled.Differences.Pending = "", nil, nil, 0
		pulled.Counts.Filtered, pulled.Counts.Written = pulled.Counts.Filtered+pulled.Counts.Written, 0
		return r.compared(pulled, false)
	}
	err := r.pull(step.Choice{}, true)
	switch {
	case r.receipt.Outcome == receipt.Published:
		r.receipt.Outcome = receipt.Repaired
	case err == nil:
		r.receipt.Outcome = receipt.Matches
	}
	return err
}

func (r rulesRun) approve(id string) (err error) {
	if id, err = call(r.run, rules.ChooseHeld, id); err != nil {
		return err
	}
	if err := r.takeLease(); err != nil {
		return err
	}
	approved, err := call(r.run, rules.Approve, id)
	if err != nil {
		return err
	}
	return r.confirm(approved)
}

func (r rulesRun) reject(id string) (err error) {
	if r.receipt.Version, err = call(r.run, rules.ChooseHeld, id); err != nil {
		return err
	}
	r.receipt.Outcome = receipt.Rejected
	return do(r.run, rules.Reject, r.receipt.Version)
}
