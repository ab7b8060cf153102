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

// An index may have been filled with a database's own spellings, such as the key 7.0 or a padded tag. No scan
// of the source meets such a key again, so only a rebuild is sure to remove its document.

// RespellWarning says why a run rebuilds an index that nobody asked it to.
const RespellWarning = "the index may hold padded text or keys such as 7.0, so it is rebuilt once"

// MayBeMisspelt reports whether the live index was filled from a database, and is not known to be in plain spelling.
func (s *State) MayBeMisspelt(p spec.Pipeline) bool {
	return p.Source.Type() == spec.DatabaseSource && s.Index != "" && !s.Plain
}

// Rebuilding reports whether a scan that belongs to a rebuild is under way or held.
func (s *State) Rebuilding() bool {
	return s.Scan != nil && (s.Scan.Target.Building || s.Scan.Interim)
}

// Respell lets a rebuild change the form of the keys.
func (scan *Scan) Respell() { scan.Waived = append(scan.Waived, "id_form") }
