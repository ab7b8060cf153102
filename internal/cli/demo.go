package cli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"feeder/internal/demo"
	"feeder/internal/demo/movielens"
	"feeder/internal/stack"
)

func (a *app) demoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "demo",
		Short: "Take the tour: publish each kind, get recommendations, and take an item down",
		Args:  cobra.NoArgs,
	}
	dir := command.Flags().String("movielens", "", "use the copy of MovieLens in this `directory`, and measure the hit rate")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		beside, _ := filepath.Split(os.Args[0])
		tour := demo.Tour{Out: a.stdout, Progress: a.stderr, Feeder: Main, Serve: beside + "feeder-serve"}
		if command.Flags().Changed("movielens") {
			if tour.MovieLens, err = movielens.Read(*dir); err != nil {
				return err
			}
		}
		local, err := stack.Default(a.stderr)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(local.Home, 0o777); err != nil {
			return err
		}
		if tour.Dir, err = os.MkdirTemp(local.Home, "demo-"); err != nil {
			return err
		}
		return tour.Run(command.Context())
	}
	return command
}
