package intake

import (
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/database"
	"feeder/internal/source/file"
	"feeder/internal/source/httpapi"
	"feeder/internal/spec"
)

// A driver returns a pipeline's source as it is, before any transform. It does no I/O.
type driver func(*config.Config, spec.Pipeline) (source.Feed, error)

var drivers = map[spec.SourceType]driver{
	spec.FileSource:     file.Open,
	spec.DatabaseSource: database.Open,
	spec.HTTPSource:     httpapi.Open,
}

func connect(cfg *config.Config, p spec.Pipeline) (source.Feed, error) {
	open := drivers[p.Source.Type()]
	if open == nil {
		return nil, fault.Config.Errorf("%s: this build has no driver for the source; run a newer worker", p.Name)
	}
	feed, err := open(cfg, p)
	if err != nil {
		return nil, err
	}
	if flaw := misstated(p.Source.Can(), feed); flaw != "" {
		return nil, fault.Config.Errorf("the %s driver cannot be used: %s; correct its abilities in package spec", p.Source.Type(), flaw)
	}
	return feed, nil
}

// misstated says how a driver differs from the abilities that are stated for it, if it does.
func misstated(can spec.Abilities, feed source.Feed) string {
	_, sharded := feed.(source.Sharded)
	switch {
	case can.Edits == 0:
		return "it does not state Edits"
	case can.Shards != sharded:
		return "it must state Shards if it is a source.Sharded, and only then"
	case !sharded && (can.Wait || can.Partitions || can.Resume):
		return "Wait, Partitions and Resume need Shards"
	}
	return ""
}
