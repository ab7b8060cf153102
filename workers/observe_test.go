package workers

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"feeder/activities"
	"feeder/activities/step"
	"feeder/internal/telemetry"
	"feeder/workflows"
)

// Each step here calls a store 1,000 times, and a wait takes 8 attempts.
func TestWhatIsLongMakesFewSpansAndLines(t *testing.T) {
	for name, c := range map[string]struct {
		workflow, step string
		continued      *workflows.Continued
		spans          map[string]int
		lines          int
	}{
		"a load":           {"features", "load", nil, map[string]int{"workflow features": 1, "activity load": 1, "redis get": telemetry.CallSpans}, 1},
		"a wait":           {"features", activities.Wait.Name, nil, map[string]int{"workflow features": 1, "activity wait": 2}, 2},
		"a continued scan": {"tags", "write", &workflows.Continued{}, map[string]int{"workflow tags": 1, "activity write": 1}, 0},
		"a resident":       {workflows.StreamType, "tend", nil, map[string]int{}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				suite testsuite.WorkflowTestSuite
				lines strings.Builder
			)
			spans := tracetest.NewSpanRecorder()
			m, _ := newMetrics(noop.Meter{}, "shop", nil)
			o := &Observer{tracer: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer(""), metrics: m, log: slog.New(slog.NewTextHandler(&lines, nil))}
			suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
			env := suite.NewTestWorkflowEnvironment().SetTestTimeout(3 * time.Minute).SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute, Interceptors: []interceptor.WorkerInterceptor{o}})
			env.RegisterActivityWithOptions(func(ctx context.Context, _ step.Call[step.None]) error {
				for range 1000 {
					telemetry.StartCall(ctx, "redis", "get").End(nil)
				}
				if c.step == activities.Wait.Name && activity.GetInfo(ctx).Attempt < 8 {
					return temporal.NewApplicationError("not there yet", step.Transient)
				}
				return nil
			}, activity.RegisterOptions{Name: c.step})
			env.RegisterWorkflowWithOptions(func(ctx workflow.Context, _ workflows.RunInput) error {
				return workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, time.Hour), c.step, step.Call[step.None]{}).Get(ctx, nil)
			}, workflow.RegisterOptions{Name: c.workflow})
			env.ExecuteWorkflow(c.workflow, workflows.RunInput{Subject: workflows.Subject{Pipeline: "users", Continued: c.continued}})
			if err := env.GetWorkflowError(); err != nil {
				t.Fatal(err)
			}

			got := map[string]int{}
			for _, span := range spans.Ended() {
				got[span.Name()]++
			}
			if diff := cmp.Diff(c.spans, got); diff != "" || strings.Count(lines.String(), "\n") != c.lines {
				t.Errorf("spans (-want +got):\n%s\nlog:\n%s", diff, &lines)
			}
		})
	}
}
