package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"feeder/internal/featureapi"
	"feeder/internal/kind/features"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

type entityLine struct {
	Key       string            `json:"key"`
	Found     bool              `json:"found"`
	Version   string            `json:"version"`
	Value     json.RawMessage   `json:"value"`
	Refused   map[string]string `json:"refused,omitempty"`
	Watermark time.Time         `json:"watermark,omitzero"`
}

func (a *app) getCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "get NAME KEY...",
		Short: "Show what is online now",
		Long: `Reads keys from the live version, through the reader that serving uses.
For lists, a key is a list's name, and for rules a rule's id.
Join the parts of a composite key with colons. Put -- before a key that starts with a dash.`,
		Args: cobra.MinimumNArgs(2),
		RunE: a.withPipeline(a.get),
	}
}

func (a *app) get(ctx context.Context, s site, p spec.Pipeline, keys []string) error {
	var read func(context.Context, spec.Pipeline, []string) ([]entityLine, error)
	switch p.Kind {
	case spec.Tags:
		read = s.getDocuments
	case spec.Rules:
		read = s.getRules
	default:
		read = s.getEntities
	}
	lines, err := read(ctx, p, keys)
	if errors.Is(err, dataset.ErrNothingLive) || errors.Is(err, dataset.ErrVersionGone) || errors.Is(err, docstore.ErrNothingLive) {
		return fmt.Errorf("%w (see: feeder run %s)", err, p.Name)
	}
	for _, line := range lines {
		err = cmp.Or(err, show(a, line, line.print))
	}
	return err
}

func (s site) getEntities(ctx context.Context, p spec.Pipeline, keys []string) ([]entityLine, error) {
	h, err := s.stores.Target(ctx, p)
	if err != nil {
		return nil, err
	}
	read, err := featureapi.Answer(ctx, p, h.Versions, keys)
	if err != nil {
		return nil, err
	}
	var lines []entityLine
	for _, result := range read.Results {
		lines = append(lines, entityLine{Key: result.Key, Found: result.Found, Version: read.Version, Value: result.Value, Refused: result.Refused, Watermark: read.Watermark})
	}
	return lines, nil
}

func (s site) getDocuments(ctx context.Context, p spec.Pipeline, keys []string) ([]entityLine, error) {
	store, err := s.stores.Index(ctx, p.Target)
	if err != nil {
		return nil, err
	}
	// Each key is asked for as it stands, and then with its dates in their other spelling.
	ids, zone := slices.Clone(keys), features.ZoneOf(p.Source)
	for _, key := range keys {
		ids = append(ids, record.DateSpellings(key, len(p.Key), zone)...)
	}
	index, entities, err := store.Get(ctx, ids)
	if err != nil {
		return nil, err
	}
	var lines []entityLine
	for i, key := range keys {
		entity := entities[i]
		for _, other := range record.DateSpellings(key, len(p.Key), zone) {
			if !entity.Found {
				entity = entities[slices.Index(ids, other)]
			}
		}
		lines = append(lines, entityLine{Key: key, Found: entity.Found, Version: index, Value: entity.Value})
	}
	return lines, nil
}

func (s site) getRules(ctx context.Context, p spec.Pipeline, ids []string) ([]entityLine, error) {
	store, err := s.stores.Rules(ctx, p.Target)
	if err != nil {
		return nil, err
	}
	set, err := store.Read(ctx)
	if err != nil {
		return nil, err
	} else if set.Revision == 0 && !set.Reconciled {
		return nil, dataset.ErrNothingLive
	}
	lines := make([]entityLine, len(ids))
	for i, id := range ids {
		rule, found := set.Get(id)
		lines[i] = (entityLine{Key: id, Found: found, Version: strconv.FormatInt(set.Revision, 10)})
		if found {
			if lines[i].Value, err = json.Marshal(rule); err != nil {
				return nil, err
			}
		}
	}
	return lines, nil
}

func (line entityLine) print(out io.Writer) {
	if !line.Found {
		fmt.Fprintf(out, "%s: not found in version %s\n", printable(line.Key), line.Version)
		return
	}
	if !line.Watermark.IsZero() {
		line.Version += ", events until " + timestamp(line.Watermark)
	}
	fmt.Fprintf(out, "%s (version %s)\n", printable(line.Key), line.Version)
	var rows [][]string
	for name, value := range gjson.ParseBytes(line.Value).ForEach {
		if name.Type == gjson.Number { // a place in a list
			rows = append(rows, []string{strconv.FormatInt(name.Int()+1, 10), value.Get("id").Str, value.Get("score").Raw})
			continue
		}
		text := value.Raw
		if value.Type == gjson.String {
			text = strconv.Quote(value.Str)
		}
		if why, refused := line.Refused[name.Str]; refused {
			text = "refused: " + why
		}
		rows = append(rows, []string{name.Str, text})
	}
	table(out, "  ", rows)
}
