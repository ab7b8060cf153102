package versions

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/activities/step"
	"feeder/internal/config/keys"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// reading is every setting that decides what an input's bytes become in the target.
type reading struct {
	Data    string                 `json:"data"`
	Source  spec.Source            `json:"source"`
	Key     []string               `json:"key"`
	Select  []string               `json:"select,omitempty"`
	Columns map[string]record.Type `json:"columns,omitempty"`
	Vector  string                 `json:"vector,omitempty"`
	List    spec.List              `json:"list,omitzero"`
}

// publishing adds what else would make a run of the same rows come out differently.
type publishing struct {
	Content   string          `json:"content"`
	Partition int64           `json:"partition"`
	Covers    int64           `json:"covers"`
	Column    string          `json:"column,omitempty"`
	Manifest  source.Manifest `json:"manifest"`
	Validate  spec.Validate   `json:"validate"`
	Vector    spec.Vector     `json:"vector,omitzero"`
	Realtime  spec.Served     `json:"realtime,omitzero"`
	Reading   string          `json:"reading,omitempty"`
}

func hashOf[T reading | publishing](value T) (string, error) {
	document, err := json.Marshal(value)
	sum := xxh3.Hash128(document).Bytes()
	return hex.EncodeToString(sum[:]), err
}

// identify names an input by its content. It reads the data only if no version has the same stamp.
func identify(ctx context.Context, a *step.Attempt, src source.Source, in source.Input, c *catalog.Catalog) (catalog.Origin, error) {
	p := a.Pipeline
	origin := catalog.Origin{Input: in.Name, ReadyAt: in.ReadyAt.UTC(), Partition: in.Partition.UTC()}
	how := reading{Data: in.Stamp, Source: p.Source, Key: p.Key, Select: p.Select, Columns: p.Columns, Vector: p.Vector.Column, List: p.List}
	var err error
	if origin.Stamp, err = hashOf(how); err != nil {
		return origin, err
	}
	for _, v := range c.Versions {
		if v.Origin.Stamp == origin.Stamp {
			origin.Content = v.Origin.Content
		}
	}
	if origin.Content == "" {
		// The data stands for all that leads to it.
		how.Source = keys.Only(p, keys.Data, keys.Pace).Source
		how.Source.Root, how.Source.Options = "", ""
		if how.Data, err = src.Digest(ctx, in, a.ReportBytes("reading "+in.Name)); err != nil {
			return origin, err
		}
		if origin.Content, err = hashOf(how); err != nil {
			return origin, err
		}
	}
	origin.Fingerprint, err = hashOf(publishing{
		Content: origin.Content, Partition: in.Partition.Unix(), Covers: in.Covers.UnixMicro(),
		Column: p.Covers.Column, Manifest: in.Manifest, Validate: p.Validate, Vector: p.Vector, Realtime: p.Realtime.Served(),
		Reading: c.TagOf(p.Reading()),
	})
	return origin, err
}

// refuseOlder compares by the time covered and, where that does not decide, by partition.
func refuseOlder(in source.Input, covers time.Time, live *catalog.Version) error {
	if live == nil {
		return nil
	}
	const advice = "; to go back, use feeder rollback, or run with --allow-older"
	compare := func(a, b time.Time) int {
		if a.IsZero() || b.IsZero() {
			return 0
		}
		return a.Compare(b)
	}
	switch order := compare(covers, live.Review.Covers); {
	case order < 0:
		return fault.Refused.Errorf("%s covers until %s, which is older than the live version's %s%s",
			in.Name, covers.UTC().Format(time.RFC3339Nano), live.Review.Covers.Format(time.RFC3339Nano), advice)
	case order == 0 && compare(in.Partition, live.Origin.Partition) < 0:
		return fault.Refused.Errorf("%s is older than the live version's %s%s", in.Name, live.Origin.Input, advice)
	}
	return nil
}
