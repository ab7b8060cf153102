package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"feeder/internal/ops/status"
	"feeder/internal/run/catalog"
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
		Short: "List dead letters, with their place and reason",
		Args:  cobra.ExactArgs(1),
	}
	list.RunE = a.withLetters(&version, func(ctx context.Context, box letterBox) error {
		if a.json && !list.Flags().Changed("limit") {
			limit = 0
		}
		return a.listDeadLetters(ctx, box, int64(limit))
	})
	list.Flags().Uint32Var(&limit, "limit", 50, "show at most this many; 0, and the default with --json, is all")
	drop := &cobra.Command{
		Use:   "drop NAME",
		Short: "Delete dead letters",
		Long:  "For tags, a dropped row no longer blocks the cursor, and is not listed again unless it changes.",
		Args:  cobra.ExactArgs(1),
		RunE:  a.withLetters(&version, a.dropDeadLetters),
	}
	for _, command := range []*cobra.Command{list, drop} {
		command.Flags().StringVar(&version, "version", "", "the `version` whose load set them aside (default: the held one, or else the live one)")
	}
	replay := a.workflowCommand(&starters.Request{Action: receipt.Run, Run: workflows.RunInput{Republish: true, Replay: true}}, &cobra.Command{
		Use:   "replay NAME",
		Short: "Read the whole source, and the messages that were set aside, again",
		Long:  "Mend the source or the config first. For a kind with versions this publishes a new version, as a live one is never edited.",
		Args:  cobra.ExactArgs(1),
	})
	return group("dlq list|replay|drop NAME", "Show, replay or drop the rows that were set aside", list, replay, drop)
}

// withLetters adapts a command about a pipeline's dead letters.
func (a *app) withLetters(id *string, run func(context.Context, letterBox) error) func(*cobra.Command, []string) error {
	return a.withPipeline(func(ctx context.Context, s site, p spec.Pipeline, _ []string) error {
		box, err := s.letterBox(ctx, p, *id)
		if err != nil {
			return err
		}
		return run(ctx, box)
	})
}

// letterBox returns the dead letters of a version or, with no id, those that matter now.
func (s site) letterBox(ctx context.Context, p spec.Pipeline, id string) (letterBox, error) {
	h, err := s.stores.Of(ctx, p)
	if err == nil {
		err = h.Ledger.CheckFormat(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case p.Kind == spec.Tags:
		return syncLetters{h.Ledger}, nil
	case p.Kind == spec.Rules:
		return letterBoxes{streamLetters{h.Ledger.Snapshot()}, streamLetters{h.Ledger}}, nil
	}
	c, err := h.Versions.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	v := cmp.Or(status.LatestLoad(&c), &catalog.Version{})
	if id != "" {
		if v = c.Find(id); v == nil {
			return nil, fmt.Errorf("there is no version %s (see: feeder versions %s)", id, p.Name)
		}
	}
	boxes := letterBoxes{versionLetters{h.Ledger.Load(v.ID), v}}
	if p.Realtime.IsSet() && id == "" {
		boxes = append(boxes, streamLetters{h.Ledger.Realtime()})
	}
	return boxes, nil
}

func (a *app) listDeadLetters(ctx context.Context, box letterBox, limit int64) error {
	lines, total, err := box.list(ctx, limit)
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

func (a *app) dropDeadLetters(ctx context.Context, box letterBox) (err error) {
	var result struct {
		Dropped int64 `json:"dropped"`
	}
	if result.Dropped, err = box.drop(ctx); err != nil {
		return err
	}
	return show(a, result, func(out io.Writer) { fmt.Fprintln(out, "dead letters dropped:", result.Dropped) })
}
