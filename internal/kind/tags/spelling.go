package tags

import "feeder/internal/spec"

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
