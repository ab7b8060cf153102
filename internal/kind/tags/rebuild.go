package tags

import (
	"slices"

	"feeder/internal/spec"
)

// sameKey reports whether the live index is known to have the pipeline's key.
func (s *State) sameKey(p spec.Pipeline, live Live) bool {
	return live.Shape == Shape(p) || s.Index == live.UUID && slices.Equal(s.Key, p.Key)
}

// EndsRebuild reports whether the chunk completes an index that is to take a live one's place.
func (c *Chunk) EndsRebuild() bool {
	target := c.Scan.Target
	return c.Last && target.Building && target.Replaces != "" && target.Replaces != target.Index
}

// EndsRebuildOfSameKeys reports whether the chunk completes an index whose keys can be matched with the live one's.
func (c *Chunk) EndsRebuildOfSameKeys() bool {
	return c.EndsRebuild() && c.Scan.Target.SameKey
}

// Respells reports whether the chunk's scan is allowed to spell keys in another way than the live index does.
func (c *Chunk) Respells() bool {
	return slices.Contains(c.Scan.Waived, "id_form") || slices.Contains(c.Findings.Failed().Names(), "id_form")
}
