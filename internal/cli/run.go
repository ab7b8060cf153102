package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"feeder/internal/fault"
	"feeder/internal/ops/action"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/starters"
	"feeder/workers"
)

func (a *app) runCommand() *cobra.Command {
	var (
		req    = starters.Request{Action: receipt.Run}
		dryRun bool
	)
	command := a.workflowCommand(&req, &cobra.Command{
		Use:   "run NAME",
		Short: "Run a pipeline now, and wait for the result",
		Long: `A features, vectors or lists pipeline loads its newest ready input as a new version, checks it and makes it live.
A features pipeline then also applies the partitions of real-time events that are ready.
A tags pipeline checks and writes the rows that have changed since its last run.
A rules pipeline reads all rules from its source, and makes the stored rules match them.
The command starts any local servers that it needs. Ctrl-C cancels the run.`,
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
	command.Flags().BoolVar(&req.Run.AllowOlder, "allow-older", false, "publish the input even if it is older than the live data")
	command.Flags().TextVar(&req.Run.From, "from", source.Mark{},
		"for tags: also read what changed since this `time` or integer; the cursor does not go back")
	command.Flags().BoolVar(&req.Run.Full, "full", false, "for tags: read the whole source again")
	command.Flags().BoolVar(&req.Run.Rebuild, "rebuild", false, "for tags: fill a new index, then move the alias to it")
	return command
}

func (a *app) reconcileCommand() *cobra.Command {
	req := starters.Request{Action: receipt.Reconcile}
	command := a.workflowCommand(&req, &cobra.Command{
		Use:   "reconcile NAME",
		Short: "Compare source and target, row by row",
		Long:  "Reports missing, stale and extra rows. It exits with 1 if it finds any that the next run would not correct.",
		Args:  cobra.ExactArgs(1),
	})
	command.Flags().BoolVar(&req.Repair, "repair", false, "correct the differences, under the same checks as a run")
	return command
}

func (a *app) rollbackCommand() *cobra.Command {
	req := starters.Request{Action: receipt.Rollback}
	command := a.workflowCommand(&req, &cobra.Command{
		Use:   "rollback NAME",
		Short: "Return to an earlier version",
		Long: `Makes the previous version live again, in one step and without waiting for any run.
Every new version is then held until you approve one, so that a scheduled run cannot undo the rollback.`,
		Args: cobra.ExactArgs(1),
	})
	command.Flags().StringVar(&req.Version, "to", "", "the `version` to return to (see: feeder versions)")
	return command
}

func (a *app) approveCommand() *cobra.Command {
	return a.workflowCommand(&starters.Request{Action: receipt.Approve}, &cobra.Command{
		Use:   "approve NAME [VERSION]",
		Short: "Publish data that a check has held back",
		Long:  "Publishes the held version, chunk or repair. Give VERSION, so that you cannot approve a newer one by mistake.",
		Args:  cobra.RangeArgs(1, 2),
	})
}

func (a *app) rejectCommand() *cobra.Command {
	return a.workflowCommand(&starters.Request{Action: receipt.Reject}, &cobra.Command{
		Use:   "reject NAME [VERSION]",
		Short: "Discard data that a check has held back",
		Args:  cobra.RangeArgs(1, 2),
	})
}

// workflowCommand makes command execute req on the pipeline that its first argument names.
func (a *app) workflowCommand(req *starters.Request, command *cobra.Command) *cobra.Command {
	ownWorker := command.Flags().Bool("worker", false, "run a worker in this process (automatic with a local Temporal)")
	takeOver := command.Flags().Bool("take-over", false, takeOverUsage)
	command.RunE = a.withPipeline(func(ctx context.Context, s site, p spec.Pipeline, rest []string) error {
		req.Pipeline, req.Operator, req.AfterEarlier = p, a.who(), true
		if len(rest) > 0 {
			req.Version = rest[0]
		}
		r, err := a.execute(ctx, s, action.Request{Request: *req, TakeOver: *takeOver}, *ownWorker)
		if err != nil {
			return err
		}
		if err := show(a, r, func(out io.Writer) { printReceipt(out, wordingOf(p.Kind), r) }); err != nil {
			return err
		}
		for _, warning := range r.Warnings {
			a.progress(p.Name, "warning: "+warning)
		}
		return verdict(r)
	})
	return a.signed(command)
}

// execute starts the workflow and waits for its end. Interrupting the command cancels it.
func (a *app) execute(ctx context.Context, s site, req action.Request, ownWorker bool) (r receipt.Receipt, err error) {
	settings, err := s.Temporal()
	if err != nil {
		return r, err
	}
	ctx, traced := a.traceCommand(ctx, s, req.Request)
	defer func() { traced.end(&r, err) }()
	actions := a.actions(s)
	actions.Temporal = func(ctx context.Context) (client.Client, error) {
		temporal, err := a.dial(ctx, s, traced.observer)
		s.stores.SetWitness(starters.NewNotes(temporal, s.Config))
		return temporal, err
	}
	stopWorker := func() {}
	defer func() { stopWorker() }()
	if ownWorker || settings.Local {
		req.StartWorker = func(temporal client.Client, queue string) error {
			worker, err := workers.Start(temporal, queue, s.Config, s.stores, workers.DefaultLoads())
			if err == nil {
				stopWorker = worker.Stop
			}
			return err
		}
	}
	run, err := actions.Start(ctx, req)
	if err != nil {
		return r, err
	}
	return run.WaitOrCancel(ctx)
}
