package cli

import (
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"feeder/internal/cli/demo"
	"feeder/internal/cli/demo/movielens"
	"feeder/internal/localstack"
)

func (a *app) demoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "demo",
		Short: "Take the tour: publish each kind, get recommendations, and take an item down",
		Args:  cobra.NoArgs,
	}
	dir := command.Flags().String("movielens", "", "use the copy of MovieLens in this `directory`, and measure the hit rate")
	stay := command.Flags().Bool("stay", isTerminal(a.stdout),
		"then keep a console, schedules and traffic running until Ctrl-C; on by default on a terminal")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		beside, _ := filepath.Split(os.Args[0])
		tour := demo.Tour{Out: a.stdout, Progress: a.stderr, Feeder: Main, Serve: beside + "feeder-serve", Stay: *stay}
		if command.Flags().Changed("movielens") {
			if tour.MovieLens, err = movielens.Read(*dir); err != nil {
				return err
			}
		}
		local, err := localstack.Default(a.stderr)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(local.Home, 0o777); err != nil {
			return err
		}
		if tour.Dir, err = os.MkdirTemp(local.Home, "demo-"); err != nil {
			return err
		}
		// Closing the terminal must not leave schedules firing either.
		ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGHUP)
		defer stop()
		return tour.Run(ctx)
	}
	return command
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	_, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	return err == nil
}
