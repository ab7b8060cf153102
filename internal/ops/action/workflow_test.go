package action_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"go.temporal.io/sdk/client"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/ops/action"
	"feeder/internal/run/receipt"
	"feeder/internal/site/stores"
	"feeder/starters"
	"feeder/workers"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

var ada = receipt.Operator{By: "ada", Reason: "prices are wrong"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a site on the real Redis and Temporal, with the pipeline users.
type fixture struct {
	action.Site
	t        *testing.T
	temporal client.Client
	source   string
}

func open(t *testing.T) fixture {
	t.Helper()
	stacktest.Address(t, localstack.Redis)
	t.Setenv("FEEDER_HOME", stacktest.Home(t))
	dir := t.TempDir()
	text := "site: " + stacktest.Site(t) + "\nconnections: local\npipelines:\n  users: {kind: features, source: {file: users.csv}, key: id}\n"
	cfg, err := config.Parse(filepath.Join(dir, "feeder.yaml"), []byte(text), os.LookupEnv)
	must(t, err)
	temporal, err := client.Dial(client.Options{HostPort: stacktest.Address(t, localstack.Temporal), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(temporal.Close)
	f := fixture{t: t, temporal: temporal, source: filepath.Join(dir, "users.csv"), Site: action.Site{
		Config: cfg, Stores: stores.Open(cfg, io.Discard), Progress: func(string, string) {},
		Temporal: func(context.Context) (client.Client, error) { return temporal, nil },
	}}
	t.Cleanup(func() { _ = f.Stores.Close() })
	return f
}

// start starts an action that stands still until work has given it a worker.
func (f fixture) start(ctx context.Context, what receipt.Action) (_ *action.Run, work func() (stop func()), _ error) {
	p, err := f.Config.Outline("users")
	must(f.t, err)
	var queue string
	run, err := f.Start(ctx, action.Request{
		Request: starters.Request{Action: what, Pipeline: p, Operator: ada},
		StartWorker: func(_ client.Client, own string) error {
			queue = own
			return nil
		},
	})
	return run, func() func() {
		worker, err := workers.Start(f.temporal, queue, f.Config, f.Stores, 1)
		must(f.t, err)
		return worker.Stop
	}, err
}

func (f fixture) publish(rows string) receipt.Receipt {
	f.t.Helper()
	must(f.t, os.WriteFile(f.source, []byte("id,price\n"+rows), 0o600))
	run, work, err := f.start(f.t.Context(), receipt.Run)
	must(f.t, err)
	stop := work()
	defer stop()
	r, err := run.Wait(f.t.Context())
	if r.Outcome != receipt.Published {
		f.t.Fatalf("got %+v, %v", r, err)
	}
	return r
}

func TestAWaiterThatLeavesDoesNotCancelARollback(t *testing.T) {
	f := open(t)
	first := f.publish("1,10\n")
	f.publish("1,11\n")

	connection, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	run, work, err := f.start(connection, receipt.Rollback)
	must(t, err)
	hangUp()
	if _, err := run.Wait(connection); !errors.Is(err, context.Canceled) {
		t.Fatalf("the wait ended with %v", err)
	}

	stop := work()
	defer stop()
	r, err := run.Wait(t.Context())
	must(t, err)
	if r.Outcome != receipt.RolledBack || r.Version != first.Version || r.Operator != ada {
		t.Errorf("got %+v", r)
	}
	stored, err := f.Receipts(t.Context(), "users")
	must(t, err)
	if len(stored) != 3 || stored[0].Run != r.Run || stored[0].Operator != ada {
		t.Errorf("the ledger has %+v", stored)
	}
}

func TestASecondRunIsRefusedAndAnInterruptCancelsTheFirst(t *testing.T) {
	f := open(t)
	must(t, os.WriteFile(f.source, []byte("id,price\n1,10\n"), 0o600))
	run, work, err := f.start(t.Context(), receipt.Run)
	must(t, err)
	if _, _, err := f.start(t.Context(), receipt.Run); fault.KindOf(err) != fault.Refused {
		t.Fatalf("a second run gives %v", err)
	}

	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	var (
		r       receipt.Receipt
		waiting sync.WaitGroup
	)
	waiting.Go(func() { r, err = run.WaitOrCancel(interrupted) })
	testwait.Until(t, "Temporal has the request to cancel", func() bool {
		state, err := f.temporal.DescribeWorkflow(t.Context(), f.Config.Site+"/users/run", "")
		return err == nil && state.RawResponse.GetWorkflowExtendedInfo().GetCancelRequested()
	})
	stop := work()
	defer stop()
	waiting.Wait()
	if r.Outcome != receipt.Cancelled || r.Operator != ada {
		t.Errorf("got %+v, %v", r, err)
	}
}
