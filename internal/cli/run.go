package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/starters"
	"feeder/workers"
	"feeder/workflows"
)

func (a *app) runCommand() *cobra.Command {
	var (
		req    = starters.Request{Action: receipt.Run}
		dryRun bool
	)
	command := a.workflowCommand(&req, &cobra.Command{
		Use:   "run NAME",
		Short: "Run a pipeline to its end",
		Long: `For features, vectors and lists, loads the newest ready input as a new version, checks it and makes it live.
For tags, checks and writes what has changed since the cursor. For rules, reconciles once.
For features it then applies the ready real-time partitions.
It starts the local services that it needs. Interrupting it cancels the run.`,
		Args: cobra.ExactArgs(1),
		PreRunE: func(command *cobra.Command, _ []string) error {
			if dryRun {
				req.Action = receipt.DryRun
			}
			// A script's variable that is unset must not stand for the newest partition.
			if command.Flags().Changed("partition") && req.Run.Partition == "" {
				return fault.Config.Errorf("--partition is empty; name a partition such as 2026-03-01, or leave the flag out to take the newest")
			}
			return nil
		},
	})
	command.Flags().BoolVar(&dryRun, "dry-run", false, "read and check the input, and write nothing")
	command.Flags().StringVar(&req.Run.Partition, "partition", "", "take this `partition`, such as 2026-03-01, and fail if it is not ready")
	command.Flags().BoolVar(&req.Run.Republish, "republish", false, "load the input even if it has not changed")
	command.Flags().BoolVar(&req.Run.AllowOlder, "allow-older", false, "let the input replace a version that covers a later time")
	command.Flags().TextVar(&req.Run.From, "from", source.Mark{}, "tags: also read what changed since this `time` or integer; the cursor does not go back")
	command.Flags().BoolVar(&req.Run.Full, "full", false, "tags: read the whole source again")
	command.Flags().BoolVar(&req.Run.Rebuild, "rebuild", false, "tags: fill a new index, then move the alias to it")
	return command
}

func (a *app) reconcileCommand() *cobra.Command {
	req := starters.Request{Action: receipt.Reconcile}
	command := a.workflowCommand(&req, &cobra.Command{
		Use:   "reconcile NAME",
		Short: "Compare source and target, row by row",
		Long:  "Reports missing, stale and extra rows. It exits 1 if there are any that the next run would not take.",
		Args:  cobra.ExactArgs(1),
	})
	command.Flags().BoolVar(&req.Repair, "repair", false, "mend the difference, under the same checks as a run")
	return command
}

func (a *app) rollbackCommand() *cobra.Command {
	req := starters.Request{Action: receipt.Rollback}
	command := a.workflowCommand(&req, &cobra.Command{
		Use:   "rollback NAME",
		Short: "Return to an earlier version",
		Long: `Makes the previous version live again, in one step and without waiting for any run.
Later versions are then held until one is approved.`,
		Args: cobra.ExactArgs(1),
	})
	command.Flags().StringVar(&req.Version, "to", "", "the `version` to return to (see: feeder versions)")
	return command
}

func (a *app) approveCommand() *cobra.Command {
	return a.workflowCommand(&starters.Request{Action: receipt.Approve}, &cobra.Command{
		Use:   "approve NAME [VERSION]",
		Short: "Publish what is held",
		Long:  "Publishes the held version, chunk or repair. Naming it guards against approving a newer one that has taken its place.",
		Args:  cobra.RangeArgs(1, 2),
	})
}

func (a *app) rejectCommand() *cobra.Command {
	return a.workflowCommand(&starters.Request{Action: receipt.Reject}, &cobra.Command{
		Use:   "reject NAME [VERSION]",
		Short: "Drop what is held",
		Args:  cobra.RangeArgs(1, 2),
	})
}

// workflowCommand makes command execute req on the pipeline that its first argument names.
func (a *app) workflowCommand(req *starters.Request, command *cobra.Command) *cobra.Command {
	ownWorker := command.Flags().Bool("worker", false, "run a worker in this process (always so with a local Temporal)")
	takeOver := command.Flags().Bool("take-over", false, takeOverUsage)
	command.RunE = a.withPipeline(func(ctx context.Context, s site, p spec.Pipeline, rest []string) error {
		req.Pipeline = p
		if len(rest) > 0 {
			req.Version = rest[0]
		}
		ps := &projects{site: s}
		if !*takeOver {
			if err := ps.check(ctx, p.Name); err != nil {
				return err
			}
		}
		r, err := a.execute(ctx, s, *req, *ownWorker)
		if err != nil {
			return err
		}
		if req.Action != receipt.DryRun && r.Outcome != receipt.Failed && r.Outcome != receipt.Cancelled {
			ps.claim(ctx, p.Name)
		}
		if err := show(a, r, func(out io.Writer) { printReceipt(out, p.Kind, r) }); err != nil {
			return err
		}
		for _, warning := range r.Warnings {
			fmt.Fprintf(a.stderr, "%s: warning: %s\n", p.Name, printable(warning))
		}
		return verdict(r)
	})
	return command
}

func (a *app) execute(ctx context.Context, s site, req starters.Request, ownWorker bool) (r receipt.Receipt, err error) {
	settings, err := s.Temporal()
	if err != nil {
		return r, err
	}
	if ownWorker = ownWorker || settings.Local; ownWorker {
		if req.Pipeline, err = s.forWorker(ctx, req); err != nil {
			return r, err
		}
	}
	options, err := a.temporalOptions(ctx, s, slog.DiscardHandler)
	if err != nil {
		return r, err
	}
	ctx, end := a.traceCommand(ctx, s, req, &options)
	defer func() { end(&r, err) }()
	temporal, err := dialTemporal(ctx, options)
	if err != nil {
		return r, err
	}
	defer temporal.Close()
	s.stores.SetWitness(s.notes(temporal))
	defer func() {
		if err == nil && req.Action == receipt.Run && r.Error == "" {
			a.makeHome(ctx, s, temporal, req.Pipeline)
		}
	}()
	starter := a.starter(temporal, s, req.Pipeline.Name)
	req.Given = func(ctx context.Context) (spec.Pipeline, error) { return s.given(ctx, req.Pipeline.Name, req.Action) }
	if !ownWorker {
		if err := awaitWorker(ctx, starter); err != nil {
			return r, err
		}
		if r, err = starter.Execute(ctx, req); err != nil {
			return r, err
		}
		return r, s.recognise(ctx, req.Pipeline, r, false)
	}
	req.Queue = starter.OwnQueue(req)
	if req.Queue != workflows.TaskQueue(s.Site) {
		req.Given = nil // no other worker can take a step
	}
	worker, err := workers.Start(temporal, req.Queue, s.Config, s.stores, workers.DefaultLoads())
	if err != nil {
		return r, err
	}
	defer worker.Stop()
	if r, err = starter.Execute(ctx, req); err == nil {
		err = s.recognise(ctx, req.Pipeline, r, true)
	}
	// This may be the only worker.
	starter.AwaitFollowers(ctx, r)
	return r, err
}

// forWorker returns the request's pipeline as a worker needs it, with its local services running.
func (s site) forWorker(ctx context.Context, req starters.Request) (p spec.Pipeline, err error) {
	p = req.Pipeline
	if !req.Action.Undoes() {
		if p, err = s.Pipeline(p.Name); err != nil {
			return p, err
		}
	}
	_, err = s.stores.Of(ctx, p)
	return p, err
}
