package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"feeder/internal/fault"
	"feeder/internal/kind/tags"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/source"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

func (a *app) cursorCommand() *cobra.Command {
	var skip bool
	set := &cobra.Command{
		Use:   "set NAME VALUE",
		Short: "Move the cursor to a time or an integer",
		Long: `The next run reads from VALUE, less the overlap. A time without a zone is in UTC.
Rows that are passed over arrive only by reconciling.`,
		Args: cobra.ExactArgs(2),
		RunE: a.withCursor(func(ctx context.Context, s site, p spec.Pipeline, l *ledger.Ledger, rest []string) (tags.State, error) {
			return s.setCursor(ctx, p.Name, l, rest[0], skip)
		}),
	}
	set.Flags().BoolVar(&skip, "skip", false, "do not let the overlap reach behind VALUE")
	look := &cobra.Command{
		Use: "show NAME", Short: "Show the cursor, and where the next run starts", Args: cobra.ExactArgs(1),
		RunE: a.withCursor(func(ctx context.Context, _ site, _ spec.Pipeline, l *ledger.Ledger, _ []string) (tags.State, error) {
			return tags.Load(ctx, l)
		}),
	}
	reset := &cobra.Command{
		Use: "reset NAME", Short: "Forget the cursor, so that the next run reads everything", Args: cobra.ExactArgs(1),
		RunE: a.withCursor(func(ctx context.Context, _ site, _ spec.Pipeline, l *ledger.Ledger, _ []string) (tags.State, error) {
			return underLease(ctx, l, func(state *tags.State) error {
				state.ResetCursor()
				return nil
			})
		}),
	}
	return group("cursor show|set|reset NAME", "Show or move a tags pipeline's cursor", look, set, reset)
}

type cursorAction func(ctx context.Context, s site, p spec.Pipeline, l *ledger.Ledger, rest []string) (tags.State, error)

// withCursor adapts a command that ends by showing the cursor.
func (a *app) withCursor(act cursorAction) func(*cobra.Command, []string) error {
	return a.withPipeline(func(ctx context.Context, s site, p spec.Pipeline, rest []string) error {
		if p.Kind != spec.Tags {
			return fault.Config.Errorf("a %s pipeline has no cursor", p.Kind)
		}
		l, err := s.stores.Ledger(ctx, p.Name)
		if err != nil {
			return err
		}
		state, err := act(ctx, s, p, l, rest)
		if err != nil {
			return err
		}
		cursor := status.CursorOf(p, state)
		return show(a, cursor, func(out io.Writer) { table(out, "", cursorRows(cursor)) })
	})
}

func (s site) setCursor(ctx context.Context, name string, l *ledger.Ledger, value string, skip bool) (tags.State, error) {
	var to source.Mark
	if err := to.UnmarshalText([]byte(value)); err != nil || to.IsZero() {
		return tags.State{}, fault.Config.Errorf("%q is neither a time, such as 2026-03-01T10:00:00Z, nor an integer", value)
	}
	p, err := s.Pipeline(name)
	if err != nil {
		return tags.State{}, err
	}
	store, err := s.stores.Index(ctx, p.Target)
	if err != nil {
		return tags.State{}, err
	}
	return underLease(ctx, l, func(state *tags.State) error {
		indices, err := store.Indices(ctx)
		if err != nil {
			return err
		}
		index := docstore.LiveIn(indices)
		if !index.Live {
			return fmt.Errorf("%w, and a first run reads everything (see: feeder run %s)", docstore.ErrNothingLive, name)
		}
		return state.SetCursor(p, index.UUID, to, skip, time.Now().UTC())
	})
}

// underLease changes a sync's state between runs, and refuses during one.
func underLease(ctx context.Context, l *ledger.Ledger, change func(*tags.State) error) (tags.State, error) {
	holder := "cursor-" + rand.Text()
	turn, heldBy, err := l.Acquire(ctx, holder, 0, time.Minute)
	if err != nil {
		return tags.State{}, err
	}
	if turn == 0 {
		return tags.State{}, fmt.Errorf("run %s is working on the pipeline; try again when it has ended", heldBy)
	}
	state, err := tags.Update(ctx, l, holder, change)
	if err == nil && state.HeldRepair == nil {
		err = l.Clear(ctx, alerting.Held)
	}
	return state, errors.Join(err, l.Release(context.WithoutCancel(ctx), holder))
}

func cursorRows(c status.Cursor) [][]string {
	rows := [][]string{{"cursor", cmp.Or(c.Value.String(), "none")}, {"next run from", cmp.Or(c.NextFrom.String(), "the start")}}
	if c.Unfinished {
		rows = append(rows, []string{"scan", "unfinished; it goes on from its place"})
	}
	if !c.LastChange.IsZero() {
		rows = append(rows, []string{"last change", fmt.Sprintf("%s, with %s since", timestamp(c.LastChange), english.Plural(c.QuietRuns, "run", ""))})
	}
	if c.Late.Rows > 0 {
		rows = append(rows, []string{"last late rows", describeLate(c.Late)})
	}
	return rows
}
