package activities

import (
	"context"
	"slices"
	"strings"

	"feeder/internal/run/checks"
	"feeder/internal/site/scenes"
	"feeder/internal/site/stores"
)

// nameReaders adds to each failed finding about a live column the scenes and models that read the column.
func (s *session) nameReaders(ctx context.Context, c *stores.Standing, findings checks.Findings) {
	live := c.Baseline()
	aboutLiveColumn := func(f checks.Finding) bool { return f.Failed && f.Column != "" && live.Schema.Index(f.Column) >= 0 }
	if live == nil || !slices.ContainsFunc(findings, aboutLiveColumn) {
		return
	}
	readers := scenes.ReadersOf(ctx, s.env.Config, s.pipeline.Name)
	for i, f := range findings {
		if !aboutLiveColumn(f) {
			continue
		}
		if names := readers.Of(f.Column); len(names) > 0 {
			findings[i].Found += " (read by " + strings.Join(names, ", ") + ")"
		}
	}
}
