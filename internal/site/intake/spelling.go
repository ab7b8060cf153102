package intake

import (
	"context"

	"feeder/internal/config"
	"feeder/internal/source"
	"feeder/internal/source/database"
	"feeder/internal/spec"
)

// Respells reports whether a pipeline reads some text other than as its database spells it.
func Respells(ctx context.Context, cfg *config.Config, p spec.Pipeline, want source.Want) (bool, error) {
	s, err := stagesOf(p)
	if err != nil {
		return false, err
	}
	feed, err := connect(cfg, p)
	if table, ok := feed.(*database.Feed); ok {
		return table.Respells(ctx, s.transform.Inner(want))
	}
	return false, err
}
