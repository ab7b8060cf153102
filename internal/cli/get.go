package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"feeder/internal/ops/engine"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

func (a *app) getCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "get NAME KEY...",
		Short: "Show the live values of some keys",
		Long: `Reads keys from the live version, in the same way as feeder-serve does.
In a lists pipeline, a key is the name of a list. In a rules pipeline, it is the id of a rule.
Join the parts of a composite key with colons. Put -- before a key that starts with a dash.`,
		Args: cobra.MinimumNArgs(2),
		RunE: a.withPipeline(a.get),
	}
}

func (a *app) get(ctx context.Context, s site, p spec.Pipeline, keys []string) error {
	h, err := s.stores.Target(ctx, p)
	if err != nil {
		return err
	}
	entities, err := engine.New(p, h).Get(ctx, keys)
	if engine.IsNothingLive(err) || errors.Is(err, dataset.ErrVersionGone) {
		return fmt.Errorf("%w (see: feeder run %s)", err, p.Name)
	}
	for _, entity := range entities {
		err = cmp.Or(err, show(a, entity, func(out io.Writer) { printEntity(out, entity) }))
	}
	return err
}

func printEntity(out io.Writer, entity engine.Entity) {
	if !entity.Found {
		fmt.Fprintf(out, "%s: not found in version %s\n", printable(entity.Key), entity.Version)
		return
	}
	if !entity.Watermark.IsZero() {
		entity.Version += ", events until " + timestamp(entity.Watermark)
	}
	fmt.Fprintf(out, "%s (version %s)\n", printable(entity.Key), entity.Version)
	var rows [][]string
	for name, value := range gjson.ParseBytes(entity.Value).ForEach {
		if name.Type == gjson.Number { // a place in a list
			rows = append(rows, []string{strconv.FormatInt(name.Int()+1, 10), value.Get("id").Str, value.Get("score").Raw})
			continue
		}
		text := value.Raw
		if value.Type == gjson.String {
			text = strconv.Quote(value.Str)
		}
		if why, refused := entity.Refused[name.Str]; refused {
			text = "refused: " + why
		}
		rows = append(rows, []string{name.Str, text})
	}
	table(out, "  ", rows)
}
