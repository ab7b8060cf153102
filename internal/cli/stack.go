package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"feeder/internal/fault"
	"feeder/internal/localstack"
)

type stackAction func(*localstack.Stack, context.Context, ...localstack.Service) ([]localstack.Status, error)

func (a *app) upCommand() *cobra.Command {
	var statusOnly bool
	command := &cobra.Command{
		Use:   "up [SERVICE...]",
		Short: "Install and start local servers",
		Long: `Runs real servers on loopback, under $FEEDER_HOME (default ~/.feeder), with no root and no Docker.
The services are temporal, redis, elasticsearch, kafka and milvus. With none named, it is all of them.`,
		RunE: func(command *cobra.Command, names []string) error {
			if statusOnly {
				return a.onStack(command.Context(), (*localstack.Stack).Status, names)
			}
			return a.onStack(command.Context(), (*localstack.Stack).Up, names)
		},
	}
	command.Flags().BoolVar(&statusOnly, "status", false, "report on the services and change nothing")
	return command
}

func (a *app) downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down [SERVICE...]",
		Short: "Stop local servers, and keep their data",
		RunE: func(command *cobra.Command, names []string) error {
			return a.onStack(command.Context(), (*localstack.Stack).Down, names)
		},
	}
}

func (a *app) onStack(ctx context.Context, act stackAction, names []string) error {
	services := make([]localstack.Service, len(names))
	for i, name := range names {
		var err error
		if services[i], err = localstack.ParseService(name); err != nil {
			return fault.Config.Errorf("%w", err)
		}
	}
	local, err := localstack.Default(a.stderr)
	if err != nil {
		return err
	}
	statuses, err := act(local, ctx, services...)
	if err != nil && len(statuses) == 0 {
		return err
	}
	heading := []string{"SERVICE", "VERSION", "STATE", "ADDRESS", "UI"}
	rows := [][]string{heading[:3]}
	for _, s := range statuses {
		row := []string{string(s.Service), s.Version, serviceState(s)}
		if s.Running {
			rows[0], row = heading, append(row, s.Address, s.UI)
		}
		rows = append(rows, row)
	}
	return errors.Join(err, showAll(a, statuses, rows, "nothing was running"))
}

func serviceState(s localstack.Status) string {
	switch {
	case s.Healthy:
		return "running"
	case s.Running:
		return "not answering (see: " + s.LogFile + ")"
	case s.Installed:
		return "stopped"
	default:
		return "not installed"
	}
}
