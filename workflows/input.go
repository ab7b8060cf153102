package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"feeder/activities"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// UnmarshalJSON notes an unknown field, for which the workflow then refuses to run.
func (in *RunInput) UnmarshalJSON(data []byte) (err error) {
	type fields RunInput
	in.mistake, err = spec.DecodeInput(data, (*fields)(in))
	in.dryRun = in.DryRun
	return err
}

// UnmarshalJSON notes an unknown field, for which the workflow then refuses to run.
func (in *ReconcileInput) UnmarshalJSON(data []byte) (err error) {
	type fields ReconcileInput
	in.mistake, err = spec.DecodeInput(data, (*fields)(in))
	return err
}

// UnmarshalJSON notes an unknown field, for which the workflow then refuses to run.
func (in *VersionInput) UnmarshalJSON(data []byte) (err error) {
	type fields VersionInput
	in.mistake, err = spec.DecodeInput(data, (*fields)(in))
	return err
}

// UnmarshalJSON notes an unknown field, for which the workflow then refuses to run.
func (in *ConfirmInput) UnmarshalJSON(data []byte) (err error) {
	type fields ConfirmInput
	in.mistake, err = spec.DecodeInput(data, (*fields)(in))
	return err
}

// UnmarshalJSON notes an unknown field, for which the workflow then refuses to run.
func (in *StreamInput) UnmarshalJSON(data []byte) (err error) {
	type fields StreamInput
	in.mistake, err = spec.DecodeInput(data, (*fields)(in))
	return err
}

// UnmarshalJSON notes an unknown field, for which the workflow then refuses the signal.
func (in *PullRequest) UnmarshalJSON(data []byte) (err error) {
	type fields PullRequest
	in.mistake, err = spec.DecodeInput(data, (*fields)(in))
	return err
}

// refuses reports whether an input with this mistake is refused. A history that went on in spite of one replays as it was.
func refuses(ctx workflow.Context, mistake string) bool {
	return mistake != "" && workflow.GetVersion(ctx, "refuse-unknown-fields", workflow.DefaultVersion, 1) == 1
}

// prepare records the pipeline that the run goes by, unless the input has a mistake.
func (r *run) prepare(subject Subject) (err error) {
	if subject.dryRun && r.receipt.Action == receipt.Realtime {
		subject.mistake = `a realtime workflow takes no "dry_run", so nothing was done (see: docs/reference/temporal.md)`
	}
	switch {
	case refuses(r.ctx, subject.mistake):
		return &runError{step: spec.StepPrepare, kind: fault.Config, message: subject.mistake}
	case subject.Spec != nil:
		r.Pipeline = *subject.Spec
		return nil
	}
	r.Given = subject.Given
	p, err := call(r, activities.Prepare, r.receipt.Action)
	r.Given = nil
	if err == nil {
		r.Pipeline = p
	}
	return err
}

// admit refuses an input that does not fit the pipeline, such as a workflow type that was chosen wrongly in the Temporal UI.
// For a kind without a cursor, noCursor says what every run does instead.
func (r *run) admit(kind spec.Kind, in RunInput, noCursor string) error {
	switch {
	case r.Pipeline.Kind != kind:
		return r.refuse(fault.Config, "this is a %s pipeline, and that is for %s pipelines", r.Pipeline.Kind, kind)
	case noCursor != "" && !in.From.IsZero():
		return r.refuse(fault.Config, "a %s pipeline has no cursor to reach back from: every run %s", kind, noCursor)
	case in.Partition != "" && !r.Pipeline.Source.Can().Partitions:
		return r.refuse(fault.Config, "%v", source.NoPartitions("the source"))
	}
	return nil
}

// refuse ends a run before its work has begun.
func (r *run) refuse(kind fault.Kind, format string, args ...any) error {
	refusal := &runError{kind: kind, message: fmt.Sprintf(format, args...)}
	if len(r.receipt.Steps) > 0 { // a run that was given its pipeline has had no step
		refusal.step = spec.StepPrepare
	}
	return refusal
}

// accepts reports whether a request for a pull is to be acted on, and says why if it is not.
func (s *resident) accepts(request PullRequest) bool {
	if !refuses(s.ctx, request.mistake) {
		return true
	}
	s.Status.Refused = "the signal " + PullSignal + ": " + request.mistake
	workflow.GetLogger(s.ctx).Warn("a signal was refused", "reason", s.Status.Refused)
	return false
}
