package workers

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"feeder/activities"
	"feeder/activities/step"
	"feeder/internal/kafka/consumer"
	"feeder/internal/spec"
	"feeder/workflows"
)

// discoverEvery is how often a worker looks for load queues that it does not poll yet.
const discoverEvery = 15 * time.Second

// loadQueues polls the queues of heavy steps. Each pipeline has its own, so no step is queued behind another pipeline's.
type loadQueues struct {
	temporal client.Client
	// main is the queue of the workflows.
	main    string
	env     step.Env
	options worker.Options

	mu      sync.Mutex
	polled  map[string]worker.Worker
	stopped bool
}

// poll begins to take a queue's tasks, unless it does so already or that is no load queue of its own.
func (q *loadQueues) poll(queue string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped || q.polled[queue] != nil || !strings.HasPrefix(queue, workflows.LoadQueues(q.main)) {
		return nil
	}
	w := worker.New(q.temporal, queue, q.options)
	activities.Register(q.env, w)
	if err := w.Start(); err != nil {
		return err
	}
	q.polled[queue] = w
	return nil
}

// discover goes on until ctx ends. What fails in one round is tried again in the next.
func (q *loadQueues) discover(ctx context.Context) {
	for more := true; more; more = consumer.Pause(ctx, discoverEvery) {
		for _, queue := range append(q.configured(), q.awaited(ctx)...) {
			_ = q.poll(queue)
		}
	}
}

// configured returns the queues of a lasting worker's pipelines. A command's own worker polls only where there is work.
func (q *loadQueues) configured() (queues []string) {
	if q.env.Latest == nil {
		return nil
	}
	queues = []string{workflows.LoadQueues(q.main)} // runs of the first release put all their tasks there
	env, release := q.env.Latest()
	defer release()
	for _, name := range env.Config.Names() {
		if p, err := env.Config.Outline(name); err == nil && p.Kind != spec.Rules {
			queues = append(queues, workflows.LoadQueue(q.main, name))
		}
	}
	return queues
}

// awaited returns the queues on which runs have tasks. Such a run may be of a pipeline that only a command's config has.
func (q *loadQueues) awaited(ctx context.Context) (queues []string) {
	query := fmt.Sprintf("TaskQueue = '%s' AND ExecutionStatus = 'Running' AND WorkflowType != '%s'", q.main, workflows.StreamType)
	listed, err := q.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query})
	if err != nil {
		return nil
	}
	for _, run := range listed.GetExecutions() {
		described, err := q.temporal.DescribeWorkflow(ctx, run.GetExecution().GetWorkflowId(), "")
		if err != nil {
			continue
		}
		for _, task := range described.RawResponse.GetPendingActivities() {
			queues = append(queues, task.GetActivityOptions().GetTaskQueue().GetName())
		}
	}
	return queues
}

func (q *loadQueues) stop() {
	q.mu.Lock()
	q.stopped = true
	q.mu.Unlock()
	var stopping sync.WaitGroup
	for _, w := range q.polled {
		stopping.Go(w.Stop)
	}
	stopping.Wait()
}

// expect polls a queue that a workflow on this worker is about to use. It does not block, and discover makes up for a failure.
func (q *loadQueues) expect(queue string) {
	go func() { _ = q.poll(queue) }()
}

// runWatcher tells of the queue of each step that a workflow schedules, and tells the workflow whether it has search attributes.
type runWatcher struct {
	interceptor.WorkerInterceptorBase
	tell       func(queue string)
	searchable bool
}

func (w *runWatcher) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	return &watchedRun{interceptor.WorkflowInboundInterceptorBase{Next: next}, w}
}

type watchedRun struct {
	interceptor.WorkflowInboundInterceptorBase
	watcher *runWatcher
}

func (r *watchedRun) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return r.Next.Init(&watchedSteps{interceptor.WorkflowOutboundInterceptorBase{Next: next}, r.watcher})
}

func (r *watchedRun) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	if r.watcher.searchable {
		ctx = workflows.Searchable(ctx)
	}
	return r.Next.ExecuteWorkflow(ctx, in)
}

type watchedSteps struct {
	interceptor.WorkflowOutboundInterceptorBase
	watcher *runWatcher
}

func (s *watchedSteps) ExecuteActivity(ctx workflow.Context, activityType string, args ...any) workflow.Future {
	s.watcher.tell(workflow.GetActivityOptions(ctx).TaskQueue)
	return s.Next.ExecuteActivity(ctx, activityType, args...)
}
