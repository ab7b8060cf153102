// Package cli is the feeder command. Results go to standard output and progress to standard error.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"feeder/internal/buildinfo"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/site/servers"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

// The exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
	exitHeld   = 3
)

// app is the state of one invocation.
type app struct {
	stdout, stderr io.Writer
	configPath     string
	json           bool
	// started is false until the arguments have been accepted.
	started bool
	// operator has --by and --reason.
	operator receipt.Operator
	// temporal is the client that dial has opened, if any.
	temporal client.Client
}

// Main runs the command that args name, and returns its exit code.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	refuseUnknownTopics(root)
	command, err := root.ExecuteContextC(ctx)
	if a.temporal != nil {
		a.temporal.Close()
	}
	switch {
	case err == nil:
		return exitOK
	case !a.started:
		fmt.Fprintf(stderr, "%v\nusage: %s (see: %s --help)\n", err, command.UseLine(), command.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(stderr, err)
	return exitCode(err)
}

func exitCode(err error) int {
	switch fault.KindOf(err) {
	case fault.Config:
		return exitUsage
	case fault.Held:
		return exitHeld
	default:
		return exitFailed
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "feeder",
		Short: "Publish offline data to online stores, safely",
		Long: `Feeder publishes offline data to online stores, as Temporal workflows.

Exit codes:
  0  The data was published, or there was nothing to do.
  1  The command failed.
  2  The command line or the config is wrong.
  3  The new data failed a check and is held for your approval. Live data is untouched.`,
		Example:          "  feeder init users.csv\n  feeder run users\n  feeder get users 7",
		Version:          buildinfo.Current().String(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { a.started = true },
	}
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "feeder.yaml", "the config `file`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	root.AddCommand(
		a.initCommand(), a.checkCommand(), a.runCommand(), a.getCommand(), a.statusCommand(), a.versionsCommand(), a.receiptsCommand(),
		a.rollbackCommand(), a.approveCommand(), a.rejectCommand(), a.reconcileCommand(), a.cursorCommand(), a.dlqCommand(),
		a.workerCommand(), a.applyCommand(), a.pauseCommand(true), a.pauseCommand(false),
		a.monitorCommand(), a.consoleCommand(), a.upCommand(), a.downCommand(), a.demoCommand(), a.versionCommand(), a.schemaCommand(),
	)
	a.assist(root)
	root.SetVersionTemplate("feeder {{.Version}}\n")
	return root
}

// site is a loaded config and its stores.
type site struct {
	*config.Config
	stores *stores.Stores
}

func (s site) servers() servers.Site { return servers.Site{Config: s.Config, Stores: s.stores} }

// The forms of a command's work: as cobra calls it, with the config, and with a pipeline and the arguments after its name.
type (
	cobraFunc    = func(*cobra.Command, []string) error
	siteFunc     func(ctx context.Context, s site, args []string) error
	pipelineFunc func(ctx context.Context, s site, p spec.Pipeline, rest []string) error
)

// withSite adapts a command that needs the config.
func (a *app) withSite(run siteFunc) cobraFunc {
	return func(command *cobra.Command, args []string) error {
		cfg, err := config.Load(a.configPath)
		if err != nil {
			return err
		}
		s := site{Config: cfg, stores: stores.Open(cfg, a.stderr)}
		defer s.stores.Close()
		return run(command.Context(), s, args)
	}
}

// withPipeline adapts a command whose first argument names a pipeline, and that reads no source.
func (a *app) withPipeline(run pipelineFunc) cobraFunc {
	return a.withSite(func(ctx context.Context, s site, args []string) error {
		p, err := s.Outline(args[0])
		if err != nil {
			return err
		}
		err = run(ctx, s, p, args[1:])
		if _, placed := errors.AsType[config.Problems](err); err != nil && !placed {
			err = fmt.Errorf("%s: %w", p.Name, err)
		}
		return err
	})
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return fault.Config.Errorf("usage: feeder %s", use) },
	}
	command.AddCommand(commands...)
	return command
}

// outlines returns the named pipelines, or all if none is named.
func (s site) outlines(names []string) ([]spec.Pipeline, error) {
	if len(names) == 0 {
		names = s.Names()
	}
	pipelines, errs := make([]spec.Pipeline, len(names)), make([]error, len(names))
	for i, name := range names {
		pipelines[i], errs[i] = s.Outline(name)
	}
	return pipelines, errors.Join(errs...)
}

// show prints a result: as one line of JSON if that was asked for, and otherwise through human.
func show[T any](a *app, result T, human func(out io.Writer)) error {
	if !a.json {
		human(a.stdout)
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// showAll prints a list: as a line of JSON per item, or else as rows under their heading.
func showAll[T any](a *app, items []T, rows [][]string, ifEmpty string) error {
	switch {
	case len(items) == 0:
		fmt.Fprintln(a.stderr, ifEmpty)
	case !a.json:
		table(a.stdout, "", rows)
	default:
		for _, item := range items {
			if err := show(a, item, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
