// Package tags holds the decisions of an incremental sync: which window to read, what each row
// means for the index, what holds a chunk, and where the cursor goes. Its callers do the I/O, through a docstore.Store.
package tags

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"feeder/internal/fault"
	"feeder/internal/run/alerting"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/source"
	"feeder/internal/spec"
)

const stateFormat = 1

// State is all that a sync remembers between steps and runs. It is stored in the ledger as JSON.
type State struct {
	Format int `json:"format"`
	// Index is the UUID of the index that the cursor is true of, Reading how it was filled, and Key its key's columns.
	Index string `json:"index,omitempty"`
	Reading
	// Plain says that the index has no padding or trailing zeros from a database's spelling.
	Plain  bool        `json:"plain,omitempty"`
	Key    []string    `json:"key,omitempty"`
	Cursor source.Mark `json:"cursor,omitzero"`
	// Typed is the last cursor that the source gave. It outlasts a reset, to tell a time from an integer.
	Typed source.Mark `json:"typed,omitzero"`
	// Unsettled says that rows may have changed unseen during the last scan, with any value above Earlier, the cursor before it.
	Unsettled bool        `json:"unsettled,omitempty"`
	Earlier   source.Mark `json:"earlier,omitzero"`
	// Floor is a value that an operator has told the overlap not to reach behind.
	Floor source.Mark `json:"floor,omitzero"`
	// Covers is the time that the index's data reaches to, by the source's clock.
	Covers time.Time `json:"covers,omitzero"`
	// Scanned is when the last complete scan started.
	Scanned time.Time `json:"scanned,omitzero"`
	// Seq is the last write that was confirmed in the live index. An index that lacks it has been restored or wiped.
	Seq int64 `json:"seq,omitempty"`
	// Outdated is the last write made under other settings. The times of documents up to it may be from another clock.
	Outdated int64 `json:"outdated,omitempty"`
	// Documents is how many the live index had after the last complete scan or repair.
	Documents int64 `json:"documents,omitempty"`
	// Lost is how many it had before it was deleted, restored or wiped, until a scan has refilled it.
	Lost int64 `json:"lost,omitempty"`

	// Scan is the one under way, or the one that a failed run left.
	Scan  *Scan `json:"scan,omitempty"`
	Spent Spent `json:"spent,omitzero"`
	// Rebuild says that the next scan is a rebuild, which was held and has given way to an interim scan or a repair.
	Rebuild bool `json:"rebuild,omitempty"`
	// Advanced is the last chunk to be completed.
	Advanced string `json:"advanced,omitempty"`
	// Writing is set while a chunk is being written. A run that finds it set makes the state
	// Dirty for the length of a scan: that write was never confirmed, and might yet land.
	Writing bool `json:"writing,omitempty"`
	Dirty   bool `json:"dirty,omitempty"`
	// Repairing is to a repair what Writing is to a chunk. A repair that finds it set writes every row.
	Repairing bool `json:"repairing,omitempty"`

	// Held is a chunk that waits for approval, and HeldRepair a repair that does.
	Held       *Hold `json:"held,omitempty"`
	HeldRepair *Hold `json:"held_repair,omitempty"`

	// LastChange is when a run last changed the index, and QuietRuns counts those since.
	LastChange time.Time `json:"last_change,omitzero"`
	QuietRuns  int       `json:"quiet_runs,omitempty"`
	// Late is from a recent run that met late rows, at LateAt. It is replaced only by worse, or after a day.
	Late     receipt.Late `json:"late,omitzero"`
	LateAt   time.Time    `json:"late_at,omitzero"`
	Failures Failures     `json:"failures,omitzero"`
}

// Spent is what an unfinished scan has done to the live index. A scan that takes its place
// counts on from there, or starting over would let any mass deletion through in pieces.
type Spent struct {
	Before   int64 `json:"before"`
	Changed  int64 `json:"changed"`
	Deleted  int64 `json:"deleted"`
	Approved bool  `json:"approved,omitempty"`
}

// Hold is something that failed a check.
type Hold struct {
	// ID is the same for the same content, so that a repeat does not defeat a guarded approval.
	ID     string          `json:"id"`
	Failed checks.Findings `json:"failed"`
	Since  time.Time       `json:"since"`
	// Spool has the chunk or, for a repair, the hashes of the keys to delete.
	Spool string `json:"spool"`
}

// Failures counts the runs in a row that the source, and not the target, has made fail.
type Failures struct {
	Count int       `json:"count"`
	Run   string    `json:"run"`
	Error string    `json:"error"`
	At    time.Time `json:"at"`
	// Outage says that the last of them could not reach the source, which may mend itself.
	Outage bool `json:"outage,omitempty"`
}

// TrialDue reports whether a scheduled run may pass a tripped breaker, as it may once an hour during an outage.
func (f Failures) TrialDue(now time.Time) bool { return f.Outage && now.Sub(f.At) >= time.Hour }

// Ledger keeps a sync's state as one document.
type Ledger interface {
	// State returns "" if there is none.
	State(ctx context.Context) (string, error)
	// SaveState replaces the state before with after, provided that holder has the lease.
	SaveState(ctx context.Context, holder, before, after string) error
}

// Load returns the stored state, or an empty one.
func Load(ctx context.Context, l Ledger) (State, error) {
	state, _, err := load(ctx, l)
	return state, err
}

func load(ctx context.Context, l Ledger) (state State, document string, err error) {
	if document, err = l.State(ctx); err != nil || document == "" {
		return State{Format: stateFormat}, "", err
	}
	if err := json.Unmarshal([]byte(document), &state); err != nil {
		return state, "", fault.Corrupt.Errorf("the cursor's state in the ledger is damaged: %w", err)
	}
	if state.Format != stateFormat {
		return state, "", fault.Refused.Errorf("the cursor's state is in format %d, and this program reads format %d: upgrade it",
			state.Format, stateFormat)
	}
	return state, document, nil
}

// Update applies change to the stored state, provided that holder has the pipeline's lease.
func Update(ctx context.Context, l Ledger, holder string, change func(*State) error) (State, error) {
	state, before, err := load(ctx, l)
	if err != nil {
		return state, err
	}
	if err := change(&state); err != nil {
		return state, err
	}
	after, err := json.Marshal(state)
	if err != nil {
		return state, err
	}
	return state, l.SaveState(ctx, holder, before, string(after))
}

// Spooled returns what the spool must keep for an approval, and for the end of the scan under way.
func (s *State) Spooled() []string {
	var ids []string
	if s.Scan != nil {
		ids = append(ids, s.Scan.removalsID())
	}
	for _, hold := range []*Hold{s.Held, s.HeldRepair} {
		if hold != nil {
			ids = append(ids, hold.Spool)
		}
	}
	return ids
}

// Tripped returns why scheduled runs have stopped, or nil.
func (s *State) Tripped(p spec.Pipeline) error {
	if p.Sync.Breaker == 0 || s.Failures.Count < p.Sync.Breaker {
		return nil
	}
	return fault.Refused.Errorf("scheduled runs have stopped, as %d in a row failed on the same window: %s. "+
		"Mend the cause and try again with: feeder run %s. Or pass over the window with: feeder cursor set %[3]s VALUE --skip",
		s.Failures.Count, s.Failures.Error, p.Name)
}

const (
	// nearOverlap is the share of the overlap from which lateness is worth a warning.
	nearOverlap  = 0.75
	lateAlertFor = 24 * time.Hour
)

// LateWarning returns a warning if rows have arrived nearly too late, or "".
func LateWarning(late receipt.Late) string {
	if late.Share < nearOverlap {
		return ""
	}
	return fmt.Sprintf("a row arrived %s behind the cursor, which is %s of the overlap; raise cursor.overlap", late.Behind, late.Share)
}

// Alerts returns those that follow from the state, and so show even when no worker runs.
func (s *State) Alerts(p spec.Pipeline, now time.Time) []alerting.Alert {
	alerts := s.lossAlerts(p.Name, now)
	quiet := now.Sub(s.LastChange)
	byTime, byRuns := p.Sync.SilentAfter > 0 && quiet > p.Sync.SilentAfter, p.Sync.SilentRuns > 0 && s.QuietRuns >= p.Sync.SilentRuns
	if !s.LastChange.IsZero() && (byTime || byRuns) {
		message := fmt.Sprintf("nothing has changed for %s, in %s; check that the source is still being fed",
			quiet.Round(time.Second), english.Plural(s.QuietRuns, "run", ""))
		alerts = append(alerts, alerting.Alert{Name: alerting.Silent, Message: message, Since: s.LastChange})
	}
	if err := s.Tripped(p); err != nil {
		alerts = append(alerts, alerting.Alert{Name: alerting.Breaker, Message: err.Error(), Since: s.Failures.At})
	}
	if warning := LateWarning(s.Late); warning != "" && now.Sub(s.LateAt) < lateAlertFor {
		alerts = append(alerts, alerting.Alert{Name: alerting.Late, Message: warning, Since: s.LateAt})
	}
	return alerts
}
