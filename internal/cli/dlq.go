package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"feeder/internal/ops/engine"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/starters"
	"feeder/workflows"
)

func (a *app) dlqCommand() *cobra.Command {
	var (
		version string
		limit   uint32
	)
	list := &cobra.Command{
		Use:   "list NAME",
		Short: "List the rows that were set aside (dead letters), with their place and reason",
		Args:  cobra.ExactArgs(1),
	}
	list.RunE = a.withPipeline(func(ctx context.Context, s site, p spec.Pipeline, _ []string) error {
		if a.json && !list.Flags().Changed("limit") {
			limit = 0
		}
		letters, err := engine.OpenDeadLetters(ctx, s.stores, p, version)
		if err != nil {
			return err
		}
		return a.listDeadLetters(ctx, letters, int64(limit))
	})
	list.Flags().Uint32Var(&limit, "limit", 50, "show at most this `number`; 0 shows all, as --json does by default")
	drop := &cobra.Command{
		Use:   "drop NAME",
		Short: "Delete dead letters",
		Long:  "In a tags pipeline, a dropped row no longer holds the cursor back, and is not listed again unless it changes.",
		Args:  cobra.ExactArgs(1),
	}
	drop.RunE = a.withPipeline(func(ctx context.Context, s site, p spec.Pipeline, _ []string) error {
		dropped, err := a.actions(s).DropDeadLetters(ctx, a.who(), p, version)
		if err != nil {
			return err
		}
		return show(a, map[string]int64{"dropped": dropped}, func(out io.Writer) { fmt.Fprintln(out, "dead letters dropped:", dropped) })
	})
	for _, command := range []*cobra.Command{list, drop} {
		command.Flags().StringVar(&version, "version", "",
			"use the dead letters of this `version` (default: the held version, or else the live one)")
	}
	again := starters.Request{Action: receipt.Run, Run: workflows.RunInput{Republish: true, Replay: true}}
	replay := a.workflowCommand(&again, &cobra.Command{
		Use:   "replay NAME",
		Short: "Read the whole source again, and retry the messages that were set aside",
		Long:  "Fix the source or the config first. For features, vectors and lists, the replay publishes a new version.",
		Args:  cobra.ExactArgs(1),
	})
	return group("dlq list|replay|drop NAME", "Show, replay or drop bad rows (dead letters)", list, replay, a.signed(drop))
}

func (a *app) listDeadLetters(ctx context.Context, letters engine.DeadLetters, limit int64) error {
	lines, total, err := letters.List(ctx, limit)
	if err != nil {
		return err
	}
	rows := [][]string{{"PLACE", "REASON", "RECORD"}}
	for _, line := range lines {
		rows = append(rows, []string{line.Place, line.Reason, fmt.Sprintf("%.80s", line.Record)})
	}
	if shown := int64(len(lines)); shown > 0 && shown < total {
		defer fmt.Fprintf(a.stderr, "these are the first %d of %d (see: --limit, and keep.dead_letters)\n", shown, total)
	}
	return showAll(a, lines, rows, "no dead letters")
}
