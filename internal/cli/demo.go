package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"feeder/internal/demo"
	"feeder/internal/stack"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Take the tour: publish each kind, hold and roll back a version, and take an item down",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			local, err := stack.Default(a.stderr)
			if err != nil {
				return err
			}
			if err := os.MkdirAll(local.Home, 0o777); err != nil {
				return err
			}
			dir, err := os.MkdirTemp(local.Home, "demo-")
			if err != nil {
				return err
			}
			tour := demo.Tour{Dir: dir, Out: a.stdout, Feeder: func(ctx context.Context, args []string, out io.Writer) int {
				return Main(ctx, args, out, a.stderr)
			}}
			return tour.Run(command.Context())
		},
	}
}
