package tags

import (
	"slices"

	"feeder/internal/spec"
)

// While a rebuild is held, readers go on with the live index. So each run first makes an interim scan of that
// index, and then begins the rebuild again. In that order, what is held is never older than what is live.

// NextIsInterim reports whether a run that begins a scan must make an interim one. If the live index is
// kept from some of the source's changes, the warning says why.
func (s *State) NextIsInterim(p spec.Pipeline, req Request, address string, live Live) (interim bool, warning string) {
	if s.Scan == nil || !live.Live {
		return false, ""
	}
	heldRebuild := s.Held != nil && s.Scan.Target.Building
	// Asking for the rebuild gets past an interim scan that is itself held, or that fails.
	unfinished := s.Scan.Interim && !req.Rebuild
	switch {
	case !heldRebuild && !unfinished:
		return false, ""
	case s.fills(p, address, live):
		return true, ""
	case !s.sameKey(p, live):
		return false, "the live index may have another key, so it takes no change until the rebuild is approved or passes"
	}
	canDelete := p.Sync.Deleted != "" || len(p.Source.Shape.Where) > 0
	return canDelete, "the live index was filled under other settings, so it takes only deletions until the rebuild is approved or passes"
}

// fills reports whether the pipeline's documents are of the sort that the live index has.
func (s *State) fills(p spec.Pipeline, address string, live Live) bool {
	return live.Shape == Shape(p) && s.sameAs(p, address)
}

// NewInterimScan is NewScan for the live index, ahead of a rebuild.
func (s *State) NewInterimScan(p spec.Pipeline, req Request, address string, live Live) (scan Scan, warning string, err error) {
	s.noteLoss(live)
	if s.Scan.Interim {
		req = s.Widen(req)
	}
	if s.fills(p, address, live) {
		scan, warning, err = s.NewScan(p, req, address, live.Index, live)
	} else {
		scan = Scan{Reading: Reading{Settings: Settings(p), Address: address}, Before: live.Stats.Documents, DeletesOnly: true}
		scan.Aim(live.Index, live)
		s.countOn(&scan)
	}
	scan.Interim = true
	return scan, warning, err
}

// keepDeletions counts every other row of the chunk as filtered. The rebuild judges those.
func (c *Chunk) keepDeletions() {
	c.Entries = slices.DeleteFunc(c.Entries, func(e Entry) bool { return !e.Document.Deleted })
	c.Letters, c.Columns, c.DeletesOnly = nil, slices.Clone(c.Scan.Target.Columns), true
	c.Counts.Superseded, c.Counts.DeadLettered = 0, 0
	c.Counts.Filtered = c.Counts.Read - int64(len(c.Entries))
}
