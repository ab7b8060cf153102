package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"feeder/internal/featureapi"
	"feeder/internal/features"
	"feeder/internal/spec"
)

type entityLine struct {
	Key     string          `json:"key"`
	Found   bool            `json:"found"`
	Version string          `json:"version"`
	Value   json.RawMessage `json:"value"`
}

func (a *app) getCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "get NAME KEY...",
		Short: "Show what is online now",
		Long: `Reads keys from the live version, through the reader that serving uses.
Join the parts of a composite key with colons. Put -- before a key that starts with a dash.`,
		Example: "  feeder get users 7 8\n  feeder get ratings 7:1210 --json",
		Args:    cobra.MinimumNArgs(2),
		RunE:    a.withPipeline(a.get),
	}
}

func (a *app) get(ctx context.Context, s site, p spec.Pipeline, keys []string) error {
	store, err := s.stores.Features(ctx, p.Target)
	if err != nil {
		return err
	}
	read, err := features.Get(ctx, store, keys)
	if errors.Is(err, features.ErrNothingLive) || errors.Is(err, features.ErrVersionGone) {
		return fmt.Errorf("%w (see: feeder run %s)", err, p.Name)
	} else if err != nil {
		return err
	}
	for i, result := range featureapi.NewResponse(p.Name, keys, read).Results {
		line := entityLine{Key: result.Key, Found: result.Found, Version: read.Version.ID, Value: result.Value}
		err := show(a, line, func(out io.Writer) {
			if !line.Found {
				fmt.Fprintf(out, "%s: not found in version %s\n", printable(line.Key), line.Version)
				return
			}
			fmt.Fprintf(out, "%s (version %s)\n", printable(line.Key), line.Version)
			rows := make([][]string, len(read.Version.Schema))
			for n, column := range read.Version.Schema {
				rows[n] = []string{column.Name, read.Entities[i].Values[n].String()}
			}
			table(out, "  ", rows)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
