package starters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/types/known/timestamppb"

	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/workflows"
)

// maxRuns bounds a poll of a site whose runs have piled up.
const maxRuns = 200

// Activity returns the schedules and unfinished runs of each pipeline, by its name. It needs no worker.
func (s Starter) Activity(ctx context.Context, pipelines []spec.Pipeline) (map[string]status.Activity, error) {
	running, err := s.running(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask Temporal for the runs: %w", err)
	}
	workers, err := s.Workers(ctx)
	if err != nil {
		return nil, err
	}
	all := map[string]status.Activity{}
	for _, p := range pipelines {
		activity := status.Activity{Running: running[p.Name], Workers: workers}
		if p.IsResident() {
			if activity.ResidentMissing, err = s.Ended(ctx, workflows.StreamID(s.Site, p.Name)); err != nil {
				return nil, fmt.Errorf("ask Temporal for the resident workflow of %s: %w", p.Name, err)
			}
		}
		for _, want := range wanted([]spec.Pipeline{p}) {
			state, err := s.scheduleState(ctx, want)
			if err != nil {
				return nil, fmt.Errorf("ask Temporal for the schedule %s: %w", want.name, err)
			}
			activity.Add(state)
		}
		all[p.Name] = activity
	}
	return all, nil
}

// Workers returns when each worker that reports to a ledger last asked for the site's tasks.
func (s Starter) Workers(ctx context.Context) (map[string]time.Time, error) {
	workers, err := s.pollers(ctx)
	maps.DeleteFunc(workers, func(name string, _ time.Time) bool { return !strings.HasPrefix(name, workflows.WorkerPrefix) })
	return workers, err
}

func (s Starter) scheduleState(ctx context.Context, want schedule) (status.Schedule, error) {
	_, suffix, _ := strings.Cut(want.name, "/")
	state := status.Schedule{Action: cmp.Or(receipt.Action(suffix), receipt.Run), Cron: want.Cron}
	_, existing, err := s.own(ctx, want.name)
	if notFound(err) || errors.Is(err, errForeign) {
		return state, nil
	} else if err != nil {
		return state, err
	}
	info := existing.Info
	state.Applied, state.Paused, state.Skipped = true, existing.Schedule.State.Paused, int64(info.NumActionsSkippedOverlap)
	if state.Paused {
		state.Note = existing.Schedule.State.Note
	} else if len(info.NextActionTimes) > 0 {
		state.Next = info.NextActionTimes[0].UTC()
	}
	for _, action := range info.RecentActions {
		if started := action.StartWorkflowResult; started != nil {
			state.Workflow, state.Run = started.WorkflowID, started.FirstExecutionRunID
		}
	}
	return state, nil
}

type description = workflowservice.DescribeWorkflowExecutionResponse

// running returns the runs on the site's task queue by pipeline. Those on a command's own queue have somebody watching.
func (s Starter) running(ctx context.Context) (map[string][]status.Run, error) {
	query := fmt.Sprintf("TaskQueue = '%s' AND ExecutionStatus = 'Running'", workflows.TaskQueue(s.Site))
	listed, err := s.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: maxRuns})
	if err != nil {
		return nil, err
	}
	var open []*description
	// served has when a task on each queue last got further. One that is queued behind such work is not stuck.
	served := map[string]time.Time{}
	for _, entry := range listed.GetExecutions() {
		described, err := s.Client.DescribeWorkflow(ctx, entry.GetExecution().GetWorkflowId(), entry.GetExecution().GetRunId())
		if notFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		d := described.RawResponse
		if d.GetWorkflowExecutionInfo().GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
			continue // the listing lags
		}
		open = append(open, d)
		for _, a := range d.GetPendingActivities() {
			if a.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED {
				served[queueOf(a)] = latest(served[queueOf(a)], taskOf(a, nil).Since)
			}
		}
	}
	runs := map[string][]status.Run{}
	for _, d := range slices.Backward(open) {
		run := runOf(d, served)
		resident := d.GetWorkflowExecutionInfo().GetType().GetName() == workflows.StreamType
		if resident && (!run.Unclaimed || time.Since(run.Since) < idleAfter) {
			continue
		}
		name, err := s.pipelineOf(ctx, d.GetWorkflowExecutionInfo())
		if err != nil {
			return nil, err
		}
		runs[name] = append(runs[name], run)
	}
	return runs, nil
}

// pipelineOf reads the input of a run that was started under an id of its own, and that no worker has labelled.
func (s Starter) pipelineOf(ctx context.Context, info *workflow.WorkflowExecutionInfo) (string, error) {
	var subject workflows.Subject
	decoder, execution := converter.GetDefaultDataConverter(), info.GetExecution()
	label := info.GetSearchAttributes().GetIndexedFields()[workflows.PipelineAttribute]
	if label != nil && decoder.FromPayload(label, &subject.Pipeline) == nil {
		return subject.Pipeline, nil
	}
	if rest, ours := strings.CutPrefix(execution.GetWorkflowId(), s.id()); ours && strings.Contains(rest, "/") {
		name, _, _ := strings.Cut(rest, "/")
		return name, nil
	}
	const all = enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT
	events := s.Client.GetWorkflowHistory(ctx, execution.GetWorkflowId(), execution.GetRunId(), false, all)
	if !events.HasNext() {
		return "", nil
	}
	first, err := events.Next()
	_ = decoder.FromPayloads(first.GetWorkflowExecutionStartedEventAttributes().GetInput(), &subject) // bad input is no pipeline's
	return subject.Pipeline, err
}

func runOf(d *description, served map[string]time.Time) status.Run {
	var run status.Run
	for i, a := range d.GetPendingActivities() {
		if task := taskOf(a, served); i == 0 || worse(task, run) {
			run = task
		}
	}
	if task := d.GetPendingWorkflowTask(); task != nil && run.Step == "" {
		run.Since, run.Unclaimed = timeOf(task.GetScheduledTime()), task.GetState() == enums.PENDING_WORKFLOW_TASK_STATE_SCHEDULED
		if run.Attempt = task.GetAttempt(); run.Attempt > 1 {
			run.LastError = "the workflow task fails, and the run's history says why"
		}
	}
	info := d.GetWorkflowExecutionInfo()
	run.Workflow, run.Run, run.Started = info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId(), timeOf(info.GetStartTime())
	if run.Since.IsZero() {
		run.Since = time.Now().UTC() // it waits for a child, which speaks for itself
	}
	return run
}

// worse puts first a task that has failed more often, then one that is under way, then the one that has been still for longest.
func worse(a, b status.Run) bool {
	switch {
	case a.Attempt != b.Attempt:
		return a.Attempt > b.Attempt
	case a.Unclaimed != b.Unclaimed:
		return b.Unclaimed
	}
	return a.Since.Before(b.Since)
}

func taskOf(a *workflow.PendingActivityInfo, served map[string]time.Time) status.Run {
	var progress receipt.Progress
	_ = converter.GetDefaultDataConverter().FromPayloads(a.GetHeartbeatDetails(), &progress) // there may be none yet
	name, scheduled := a.GetActivityType().GetName(), timeOf(a.GetScheduledTime())
	task := status.Run{
		Step: name[strings.LastIndexByte(name, '.')+1:], StepBegan: scheduled, Position: progress.Doing, Attempt: a.GetAttempt(),
		Progressed: progress.Best.Attempt,
		LastError:  cmp.Or(a.GetLastFailure().GetMessage(), progress.LastError), FailedAt: timeOf(a.GetLastAttemptCompleteTime()),
	}
	// Each retry moves the scheduled time, but not the end of the budget.
	if total := a.GetActivityOptions().GetScheduleToCloseTimeout().AsDuration(); total > 0 && a.GetExpirationTime() != nil {
		task.StepBegan = timeOf(a.GetExpirationTime()).Add(-total)
	}
	switch due := latest(scheduled, timeOf(a.GetNextAttemptScheduleTime())); {
	case a.GetState() != enums.PENDING_ACTIVITY_STATE_SCHEDULED:
		task.Since = latest(progress.At, cmp.Or(timeOf(a.GetLastStartedTime()), scheduled))
	case a.GetAttempt() > 1 && time.Since(due) < time.Second:
		task.Since, task.Retrying = cmp.Or(progress.At, task.StepBegan), true
	default:
		task.Since, task.Unclaimed = latest(due, served[queueOf(a)]), true
	}
	return task
}

func queueOf(a *workflow.PendingActivityInfo) string {
	return a.GetActivityOptions().GetTaskQueue().GetName()
}

func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
