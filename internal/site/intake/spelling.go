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
	shaper, err := shaperOf(p)
	if err != nil {
		return false, err
	}
	feed, err := rawFeed(cfg, p, shaper)
	if table, ok := feed.(*database.Feed); ok && err == nil {
		return table.Respells(ctx, shaper.Inner(want))
	}
	return false, err
}
