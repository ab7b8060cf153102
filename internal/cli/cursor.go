package cli

import (
	"cmp"
	"context"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"feeder/internal/ops/action"
	"feeder/internal/ops/status"
	"feeder/internal/spec"
)

func (a *app) cursorCommand() *cobra.Command {
	var skip bool
	set := &cobra.Command{
		Use:   "set NAME VALUE",
		Short: "Move the cursor to a time or an integer",
		Long: `The next run starts reading at VALUE minus the pipeline's cursor.overlap. A time without a zone is in UTC.
If you move the cursor forward, the rows that it skips are missing until you run feeder reconcile --repair.`,
		Args: cobra.ExactArgs(2),
		RunE: a.withCursor(func(ctx context.Context, c action.Cursor, rest []string) (status.Cursor, error) {
			return c.Set(ctx, a.who(), rest[0], skip)
		}),
	}
	set.Flags().BoolVar(&skip, "skip", false, "read nothing from before VALUE, not even the overlap")
	read := &cobra.Command{
		Use: "show NAME", Short: "Show the cursor, and where the next run starts", Args: cobra.ExactArgs(1),
		RunE: a.withCursor(func(ctx context.Context, c action.Cursor, _ []string) (status.Cursor, error) { return c.Read(ctx) }),
	}
	reset := &cobra.Command{
		Use: "reset NAME", Short: "Forget the cursor, so that the next run reads everything", Args: cobra.ExactArgs(1),
		RunE: a.withCursor(func(ctx context.Context, c action.Cursor, _ []string) (status.Cursor, error) {
			return c.Reset(ctx, a.who())
		}),
	}
	return group("cursor show|set|reset NAME", "Show or move a tags pipeline's cursor", read, a.signed(set), a.signed(reset))
}

// withCursor adapts a command that ends by showing the cursor.
func (a *app) withCursor(act func(context.Context, action.Cursor, []string) (status.Cursor, error)) cobraFunc {
	return a.withPipeline(func(ctx context.Context, s site, p spec.Pipeline, rest []string) error {
		cursor, err := a.actions(s).Cursor(ctx, p)
		if err != nil {
			return err
		}
		after, err := act(ctx, cursor, rest)
		if err != nil {
			return err
		}
		return show(a, after, func(out io.Writer) { table(out, "", cursorRows(after)) })
	})
}

func cursorRows(c status.Cursor) [][]string {
	rows := [][]string{{"cursor", cmp.Or(c.Value.String(), "none")}, {"next run from", cmp.Or(c.NextFrom.String(), "the start")}}
	if c.Unfinished {
		rows = append(rows, []string{"scan", "unfinished; it goes on from its place"})
	}
	if !c.LastChange.IsZero() {
		runs := english.Plural(c.QuietRuns, "run", "")
		rows = append(rows, []string{"last change", timestamp(c.LastChange) + ", with " + runs + " since"})
	}
	if c.Late.Rows > 0 {
		rows = append(rows, []string{"last late rows", describeLate(c.Late)})
	}
	return rows
}
