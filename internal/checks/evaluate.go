package checks

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"feeder/internal/record"
	"feeder/internal/spec"
)

// A mass deletion loses everything, or more than both of these.
const (
	massDeletionShare spec.Share = 0.2
	massDeletionRows  int64      = 10
)

// Profile is what a version keeps of its checks, to measure the next load against.
type Profile struct {
	// Rows is the number of distinct keys, as counted in the target.
	Rows    int64           `json:"rows"`
	Columns []ColumnProfile `json:"columns,omitempty"`
	Probes  []Probe         `json:"probes,omitempty"`
}

// ColumnProfile describes the column at the same place in the schema.
type ColumnProfile struct {
	NullRate  spec.Share `json:"null_rate"`
	Histogram Histogram  `json:"histogram"`
}

// Baseline is the live version.
type Baseline struct {
	Key     []string
	Schema  record.Schema
	Profile Profile
}

// Load is everything that was measured about a candidate.
type Load struct {
	Key    []string
	Schema record.Schema
	Tally  Tally
	// Rows and Duplicates add up to the valid rows.
	Rows, Duplicates int64
	// FirstInvalid and FirstDuplicate describe one example each, with its place.
	FirstInvalid, FirstDuplicate string
	// StatedRows is the manifest's count, if it has one.
	StatedRows *int64
	Sample     [][]record.Value
	Probes     []Probe
	// Digests has this load's digest for each of the baseline's probe keys that it holds.
	Digests map[string]string
	// Locate names a position for people.
	Locate func(position int64) string
}

// Evaluate runs every check. On a first publish, live is nil.
func Evaluate(limits spec.Validate, load Load, live *Baseline) (Profile, Findings) {
	e := evaluation{limits: limits, load: load, live: live}
	e.rowCount()
	e.manifest()
	e.badRows("invalid_rows", load.Tally.Invalid, limits.InvalidRows, load.FirstInvalid)
	e.badRows("duplicate_keys", load.Duplicates, limits.DuplicateKeys, load.FirstDuplicate)
	if live != nil {
		e.schema()
		e.turnover()
	}
	profile := Profile{Rows: load.Rows, Probes: Thin(load.Probes)}
	for i := range load.Schema {
		profile.Columns = append(profile.Columns, e.column(i))
	}
	return profile, e.findings
}

type evaluation struct {
	limits   spec.Validate
	load     Load
	live     *Baseline
	findings Findings
}

func (e *evaluation) add(f Finding) { e.findings = append(e.findings, f) }

// limit fails f if a limit is set and found is above it.
func (f Finding) limit(found spec.Share, limit *spec.Share) Finding {
	if limit != nil {
		// The slack keeps 1 in 1,000 within 0.1%, however each was rounded.
		f.Expected, f.Failed = "at most "+limit.String(), found > *limit*(1+1e-12)
	}
	return f
}

func (e *evaluation) rowCount() {
	now := e.load.Rows
	e.add(Finding{Check: "row_count.min", Expected: "at least " + Rows(e.limits.MinRows), Found: Rows(now), Failed: now < e.limits.MinRows})
	if e.live == nil {
		return
	}
	before := e.live.Profile.Rows
	change := func(check string, rows int64) (Finding, spec.Share) {
		share := spec.ShareOf(max(rows, 0), before)
		return Finding{Check: check, Found: fmt.Sprintf("%s (%s live, %s now)", share, Rows(before), humanize.Comma(now))}, share
	}
	drop, dropped := change("row_count.max_drop", before-now)
	drop.Expected = fmt.Sprintf("at most %s or %s", massDeletionShare, Rows(massDeletionRows))
	drop.Failed = dropped == 1 || dropped > massDeletionShare && before-now > massDeletionRows
	e.add(drop.limit(dropped, e.limits.MaxDrop))
	growth, grown := change("row_count.max_growth", now-before)
	e.add(growth.limit(grown, e.limits.MaxGrowth))
}

func (e *evaluation) manifest() {
	if stated := e.load.StatedRows; stated != nil {
		e.add(Finding{Check: "manifest", Expected: Rows(*stated), Found: Rows(e.load.Tally.Read()), Failed: *stated != e.load.Tally.Read()})
	}
}

func (e *evaluation) badRows(check string, rows int64, limit spec.Share, example string) {
	share := spec.ShareOf(rows, e.load.Tally.Read())
	f := Finding{Check: check, Found: fmt.Sprintf("%s (%s of %s)", share, humanize.Comma(rows), Rows(e.load.Tally.Read()))}
	if example != "" {
		f.Found += ", as in " + example
	}
	e.add(f.limit(share, &limit))
}

// turnover estimates, from the live version's probes, how many of its rows go or change.
func (e *evaluation) turnover() {
	probes := e.live.Profile.Probes
	if len(probes) == 0 || e.load.Rows == 0 {
		return
	}
	var lost, changed int64
	for _, probe := range probes {
		if digest, kept := e.load.Digests[probe.Key]; !kept {
			lost++
		} else if digest != probe.Digest {
			changed++
		}
	}
	sampled := func(check string, rows int64) (Finding, spec.Share) {
		share := spec.ShareOf(rows, int64(len(probes)))
		return Finding{Check: check, Found: fmt.Sprintf("%s (%d of %d sampled live keys)", share, rows, len(probes))}, share
	}
	gone, share := sampled("max_lost", lost)
	if e.live.Profile.Rows > massDeletionRows {
		gone.Expected, gone.Failed = "some live keys to remain", share == 1
	}
	e.add(gone.limit(share, e.limits.MaxLost))
	different, share := sampled("max_changed", changed)
	e.add(different.limit(share, e.limits.MaxChanged))
}

// Rows writes a count of rows for people.
func Rows(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return humanize.Comma(n) + " rows"
}
