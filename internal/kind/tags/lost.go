package tags

import (
	"fmt"
	"time"

	"feeder/internal/run/alerting"
	"feeder/internal/run/checks"
	"feeder/internal/spec"
)

// Refill is what a scan that follows the loss of an index is checked against.
type Refill struct {
	// Lost is how many documents the index had before, and Left how many it had when the scan began.
	Lost int64 `json:"lost"`
	Left int64 `json:"left"`
}

// noteLoss remembers how many documents the index had, if it has since been deleted, replaced, restored or wiped.
func (s *State) noteLoss(live Live) Refill {
	if s.Index != "" && (s.Index != live.UUID || s.Wiped(live.Stats)) {
		s.Lost = max(s.Lost, s.Documents)
	}
	if s.Lost == 0 {
		return Refill{}
	}
	return Refill{Lost: s.Lost, Left: live.Stats.Documents}
}

// checkRefill compares the index that a scan's last chunk would leave with the one that was lost.
// Built is how many documents a new index would have.
func (scan *Scan) checkRefill(limits spec.Validate, built int64) checks.Findings {
	if scan.Refill.Lost == 0 {
		return nil
	}
	documents := built
	if !scan.Target.Building {
		documents = scan.Refill.Left + scan.Progress.Created - scan.Progress.Deleted
	}
	f := checks.Drop(scan.Refill.Lost, documents, limits.MaxDrop)
	f.Check, f.Found = "restored", f.Found+", against the index from before it was lost"
	return checks.Findings{f}
}

// lossAlerts has an alert until a scan has refilled a lost index.
func (s *State) lossAlerts(pipeline string, now time.Time) []alerting.Alert {
	if s.Lost == 0 {
		return nil
	}
	message := fmt.Sprintf("the index was deleted, restored or wiped when it had %s, and no run has refilled it (see: feeder run %s)",
		checks.Rows(s.Lost), pipeline)
	return []alerting.Alert{{Name: alerting.Restored, Message: message, Since: now}}
}
