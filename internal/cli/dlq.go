package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"feeder/internal/catalog"
	"feeder/internal/fault"
	"feeder/internal/ledger"
	"feeder/internal/receipt"
	"feeder/internal/spec"
	"feeder/internal/status"
	"feeder/starters"
)

func (a *app) dlqCommand() *cobra.Command {
	var (
		version string
		limit   uint32
	)
	list := &cobra.Command{
		Use:   "list NAME",
		Short: "List dead letters, with their place and reason",
		Args:  cobra.ExactArgs(1),
	}
	list.RunE = a.withLoad(&version, func(ctx context.Context, v *catalog.Version, load ledger.Load) error {
		if a.json && !list.Flags().Changed("limit") {
			limit = 0
		}
		return a.listDeadLetters(ctx, v, load, int64(limit))
	})
	list.Flags().Uint32Var(&limit, "limit", 50, "show at most this many; 0, and the default with --json, is all")
	drop := &cobra.Command{
		Use:   "drop NAME",
		Short: "Delete dead letters",
		Args:  cobra.ExactArgs(1),
		RunE:  a.withLoad(&version, a.dropDeadLetters),
	}
	for _, command := range []*cobra.Command{list, drop} {
		command.Flags().StringVar(&version, "version", "", "the `version` whose load set them aside (default: the held one, or else the live one)")
	}
	replay := a.workflowCommand(&starters.Request{Action: receipt.Run, Republish: true}, &cobra.Command{
		Use:   "replay NAME",
		Short: "Read the source again, and publish it as a new version",
		Long:  "A live version is never edited, so this republishes. Mend the source or the config first.",
		Args:  cobra.ExactArgs(1),
	})
	command := &cobra.Command{
		Use:   "dlq list|replay|drop NAME",
		Short: "Show, replay or drop the rows that a load set aside",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return fault.Config.Errorf("usage: feeder dlq list|replay|drop NAME")
		},
	}
	command.AddCommand(list, replay, drop)
	return command
}

// withLoad adapts a command about one version's dead letters. Before the first load, the version is blank.
func (a *app) withLoad(id *string, run func(context.Context, *catalog.Version, ledger.Load) error) func(*cobra.Command, []string) error {
	return a.withPipeline(func(ctx context.Context, s site, p spec.Pipeline, _ []string) error {
		store, l, err := s.open(ctx, p)
		if err != nil {
			return err
		}
		c, err := store.Catalog(ctx)
		if err != nil {
			return err
		}
		v := status.LatestLoad(&c)
		if *id != "" {
			if v = c.Find(*id); v == nil {
				return fmt.Errorf("there is no version %s (see: feeder versions %s)", *id, p.Name)
			}
		} else if v == nil {
			v = &catalog.Version{}
		}
		return run(ctx, v, l.Load(v.ID))
	})
}

type deadLetterLine struct {
	ledger.DeadLetter
	Version string `json:"version"`
}

func (a *app) listDeadLetters(ctx context.Context, v *catalog.Version, load ledger.Load, limit int64) error {
	letters, err := load.DeadLetters(ctx, limit)
	if err != nil {
		return err
	}
	lines, rows := make([]deadLetterLine, len(letters)), [][]string{{"PLACE", "REASON", "RECORD"}}
	for i, letter := range letters {
		lines[i] = deadLetterLine{DeadLetter: letter, Version: v.ID}
		rows = append(rows, []string{letter.Place, letter.Reason, fmt.Sprintf("%.80s", letter.Record)})
	}
	if shown := int64(len(letters)); shown > 0 && shown < v.Review.DeadLetters {
		defer fmt.Fprintf(a.stderr, "these are the first %d of the %d rows that version %s set aside (see: --limit, and keep.dead_letters)\n", shown, v.Review.DeadLetters, v.ID)
	}
	return showAll(a, lines, rows, "no dead letters")
}

func (a *app) dropDeadLetters(ctx context.Context, _ *catalog.Version, load ledger.Load) error {
	var (
		result struct {
			Dropped int64 `json:"dropped"`
		}
		err error
	)
	if result.Dropped, err = load.DropDeadLetters(ctx); err != nil {
		return err
	}
	return show(a, result, func(out io.Writer) { fmt.Fprintln(out, "dead letters dropped:", result.Dropped) })
}
