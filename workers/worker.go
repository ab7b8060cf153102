// Package workers wires workflows and activities to a site's task queues.
package workers

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"feeder/activities"
	"feeder/activities/step"
	"feeder/internal/config"
	"feeder/internal/site/servers"
	"feeder/internal/site/stores"
	"feeder/workflows"
)

// DefaultLoads is how many shards a worker loads at once unless told otherwise.
// Each takes a core while it decodes, and some tens of megabytes.
func DefaultLoads() int { return min(max(runtime.GOMAXPROCS(0), 2), 4) }

// NewName returns a name for a worker that reports its config. The random part tells containers apart that have one name and pid.
func NewName() string {
	return fmt.Sprintf("%s%d@%s/%.4s", workflows.WorkerPrefix, os.Getpid(), servers.Host(), strings.ToLower(rand.Text()))
}

// Worker serves one site.
type Worker struct {
	light worker.Worker
	heavy *loadQueues
	// stopDiscovery returns once no further load queue is looked for.
	stopDiscovery func()
	// Unsearchable says why its runs have no search attributes, if they have none.
	Unsearchable error
}

// Start begins to take a queue's tasks, loading at most loads shards of one pipeline at once.
func Start(temporal client.Client, queue string, cfg *config.Config, s *stores.Stores, loads int) (*Worker, error) {
	return StartWith(temporal, queue, step.Env{Config: cfg, Stores: s}, loads)
}

// StartWith is Start for a worker whose config may be reloaded.
func StartWith(temporal client.Client, queue string, env step.Env, loads int) (*Worker, error) {
	// Frequent heartbeats let a cancelled step stop soon, and keep its position current.
	options := worker.Options{MaxHeartbeatThrottleInterval: time.Second, WorkerStopTimeout: 5 * time.Second}
	// On a host that is busy loading, a workflow can be kept off the processor for longer than the default second.
	options.DeadlockDetectionTimeout = 8 * time.Second
	settings, err := env.Config.Temporal()
	if err != nil {
		return nil, err
	}
	w := &Worker{Unsearchable: ensureAttributes(temporal, settings.Namespace)}
	env.Slots = step.NewSlots(loads)
	heavy := options
	heavy.DisableWorkflowWorker, heavy.MaxConcurrentActivityExecutionSize, heavy.MaxConcurrentActivityTaskPollers = true, loads, 1
	w.heavy = &loadQueues{temporal: temporal, main: queue, env: env, options: heavy, polled: map[string]worker.Worker{}}
	options.Interceptors = []interceptor.WorkerInterceptor{&runWatcher{tell: w.heavy.expect, searchable: w.Unsearchable == nil}}
	w.light = worker.New(temporal, queue, options)

	RegisterWorkflows(w.light)
	activities.Register(env, w.light)
	if err := w.light.Start(); err != nil {
		return nil, fmt.Errorf("start the worker: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var discovering sync.WaitGroup
	discovering.Go(func() { w.heavy.discover(ctx) })
	w.stopDiscovery = func() {
		cancel()
		discovering.Wait()
	}
	return w, nil
}

// Registry is a worker, or a replayer of histories.
type Registry interface {
	RegisterWorkflowWithOptions(definition any, options workflow.RegisterOptions)
}

// RegisterWorkflows adds every workflow under its public name.
func RegisterWorkflows(registry Registry) {
	registry.RegisterWorkflowWithOptions(workflows.Features, workflow.RegisterOptions{Name: workflows.FeaturesType})
	registry.RegisterWorkflowWithOptions(workflows.Vectors, workflow.RegisterOptions{Name: workflows.VectorsType})
	registry.RegisterWorkflowWithOptions(workflows.Lists, workflow.RegisterOptions{Name: workflows.ListsType})
	registry.RegisterWorkflowWithOptions(workflows.Tags, workflow.RegisterOptions{Name: workflows.TagsType})
	registry.RegisterWorkflowWithOptions(workflows.Rules, workflow.RegisterOptions{Name: workflows.RulesType})
	registry.RegisterWorkflowWithOptions(workflows.Realtime, workflow.RegisterOptions{Name: workflows.RealtimeType})
	registry.RegisterWorkflowWithOptions(workflows.Stream, workflow.RegisterOptions{Name: workflows.StreamType})
	registry.RegisterWorkflowWithOptions(workflows.Reconcile, workflow.RegisterOptions{Name: workflows.ReconcileType})
	registry.RegisterWorkflowWithOptions(workflows.Approve, workflow.RegisterOptions{Name: workflows.ApproveType})
	registry.RegisterWorkflowWithOptions(workflows.Reject, workflow.RegisterOptions{Name: workflows.RejectType})
	registry.RegisterWorkflowWithOptions(workflows.Rollback, workflow.RegisterOptions{Name: workflows.RollbackType})
	registry.RegisterWorkflowWithOptions(workflows.Confirm, workflow.RegisterOptions{Name: workflows.ConfirmType})
}

// Stop takes no more tasks, and hands back those in hand for another worker to resume.
func (w *Worker) Stop() {
	w.stopDiscovery()
	var stopping sync.WaitGroup
	stopping.Go(w.heavy.stop)
	w.light.Stop()
	stopping.Wait()
}
