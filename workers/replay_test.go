package workers_test

import (
	"compress/gzip"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"feeder/internal/run/receipt"
	"feeder/internal/telemetry"
	"feeder/workers"
	"feeder/workflows"
)

func readHistory(t *testing.T, path string) *history.History {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unpacked)
	var h history.History
	if err == nil {
		err = temporalproto.CustomJSONUnmarshalOptions{Metadata: map[string]any{common.EnablePayloadShorthandMetadataKey: true}}.Unmarshal(text, &h)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &h
}

func replay(replayer worker.WorkflowReplayer, h *history.History) error {
	// Children are named after their parent.
	started := h.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
	options := worker.ReplayWorkflowHistoryOptions{OriginalExecution: workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()}}
	return replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), h, options)
}

type names map[string]bool

func (n names) RegisterWorkflowWithOptions(_ any, options workflow.RegisterOptions) {
	n[options.Name] = true
}

// A release adds a folder of histories, and removes none. docs/reference/temporal.md says how to record one.
func TestHistoriesReplay(t *testing.T) {
	unseen := names{}
	workers.RegisterWorkflows(unseen)
	paths, _ := filepath.Glob("testdata/histories/*/*.json.gz") // the pattern is sound
	var logged strings.Builder
	observer, err := workers.Observe(new(telemetry.Telemetry), "shop", nil, slog.New(slog.NewTextHandler(&logged, nil)))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		h := readHistory(t, path)
		replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true, Interceptors: []interceptor.WorkerInterceptor{observer}})
		if err != nil {
			t.Fatal(err)
		}
		workers.RegisterWorkflows(replayer)
		if err := replay(replayer, h); err != nil {
			t.Errorf("%s: this worker would break a run in flight: %v", path, err)
		}
		delete(unseen, h.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowType().GetName())
	}
	if logged.Len() > 0 {
		t.Errorf("a replay told of a run again:\n%s", &logged)
	}
	if len(unseen) > 0 {
		t.Errorf("these workflows have no history: %v", unseen)
	}
}

func TestReplayNoticesOtherSteps(t *testing.T) {
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(func(ctx workflow.Context, in workflows.RunInput) (receipt.Receipt, error) {
		in.DryRun = true
		return workflows.Features(ctx, in)
	}, workflow.RegisterOptions{Name: workflows.FeaturesType})
	if err := replay(replayer, readHistory(t, "testdata/histories/1/features.json.gz")); err == nil || !strings.Contains(err.Error(), "TMPRL1100") {
		t.Fatalf("got %v", err)
	}
}

func TestARunThatWentOnInSpiteOfAnUnknownFieldStillReplays(t *testing.T) {
	for _, name := range []string{"features", "stream"} {
		h := readHistory(t, "testdata/histories/1/"+name+".json.gz")
		input := h.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetInput().GetPayloads()[0]
		input.Data = append([]byte(`{"dryrun":true,`), input.GetData()[1:]...)
		replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
		if err != nil {
			t.Fatal(err)
		}
		workers.RegisterWorkflows(replayer)
		if err := replay(replayer, h); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
