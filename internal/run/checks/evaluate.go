package checks

import (
	"cmp"
	"fmt"
	"strings"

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
	// Rows is the number of distinct keys in the source, and Lists that of the lists that they were ranked into, if any.
	Rows    int64           `json:"rows"`
	Lists   int64           `json:"lists,omitempty"`
	Columns []ColumnProfile `json:"columns,omitempty"`
	Probes  []Probe         `json:"probes,omitempty"`
	Norms   Norms           `json:"norms,omitzero"`
	// Items are some of the ids in the lists.
	Items []string `json:"items,omitempty"`
}

// ColumnProfile describes the column at the same place in the schema.
type ColumnProfile struct {
	NullRate  spec.Share `json:"null_rate"`
	Histogram Histogram  `json:"histogram"`
	// Content is nil in a partial profile.
	Content *Content `json:"content,omitempty"`
}

// Baseline is the live version.
type Baseline struct {
	Key     []string
	Schema  record.Schema
	Profile Profile
	Space   spec.Space
}

// Load is everything that was measured about a candidate.
type Load struct {
	Key    []string
	Schema record.Schema
	Tally  Tally
	Vector spec.Vector
	// Rows and Duplicates add up to the valid rows.
	Rows, Duplicates int64
	// Of Rows, Filtered fell beyond the top of one of so many Lists.
	Filtered, Lists int64
	// FirstInvalid and FirstDuplicate describe one example each, with its place.
	FirstInvalid, FirstDuplicate string
	// StatedRows is the manifest's count, if it has one.
	StatedRows *int64
	Sample     [][]record.Value
	Probes     []Probe
	// Items are some of the ids in the lists.
	Items []string
	// Digests has this load's digest for each of the baseline's probe keys that it holds.
	Digests map[string]string
	// Locate names a position for people.
	Locate func(position int64) string

	// large has, for each column, what stands for the values that Sample has no room for.
	large [][]Large
}

// Evaluate runs every check. On a first publish, live is nil.
func Evaluate(limits spec.Validate, load Load, live *Baseline) (Profile, Findings) {
	e := evaluation{limits: limits, load: load, live: live}
	e.rowCount()
	e.manifest()
	kept := load.Tally.Read() - load.Tally.Filtered
	e.add(Part("invalid_rows", load.Tally.Invalid, kept, &limits.InvalidRows, load.FirstInvalid))
	e.add(Part("duplicate_keys", load.Duplicates, kept, &limits.DuplicateKeys, load.FirstDuplicate))
	if live != nil {
		e.schema()
		e.turnover()
		e.itemForm()
	}
	profile := Profile{Rows: load.Rows, Lists: load.Lists, Probes: Thin(load.Probes), Norms: e.norms(), Items: load.Items}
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

// Limit fails f if a limit is set and found is above it.
func (f Finding) Limit(found spec.Share, limit *spec.Share) Finding {
	if limit != nil {
		// The slack keeps 1 in 1,000 within 0.1%, however each was rounded.
		f.Expected, f.Failed = "at most "+limit.String(), found > *limit*(1+1e-12)
	}
	return f
}

func (e *evaluation) rowCount() {
	now := e.load.Rows
	e.add(MinRows(now, e.limits.MinRows))
	if e.live == nil {
		return
	}
	before := e.live.Profile.Rows
	e.add(Drop(before, now, e.limits.MaxDrop))
	if lists := e.live.Profile.Lists; lists > 0 && now > 0 {
		f := Drop(lists, e.load.Lists, e.limits.MaxDrop)
		f.Column, f.Found = "lists", fmt.Sprintf("%d lists live, %d now", lists, e.load.Lists)
		f.Expected = strings.Replace(f.Expected, "rows", "lists", 1)
		e.add(f)
	}
	grown := spec.ShareOf(max(now-before, 0), before)
	e.add(Finding{Check: "row_count.max_growth", Found: change(grown, before, now)}.Limit(grown, e.limits.MaxGrowth))
}

func change(share spec.Share, before, now int64) string {
	return fmt.Sprintf("%s (%s live, %s now)", share, Rows(before), humanize.Comma(now))
}

// Drop checks, for every kind, that going from before rows to now is no mass deletion.
// A limit replaces that rule.
func Drop(before, now int64, limit *spec.Share) Finding {
	share := spec.ShareOf(max(before-now, 0), before)
	f := Finding{Check: "row_count.max_drop", Found: change(share, before, now)}
	if limit != nil {
		return f.Limit(share, limit)
	}
	f.Expected = fmt.Sprintf("at most %s or %s", massDeletionShare, Rows(massDeletionRows))
	f.Failed = share == 1 || share > massDeletionShare && before-now > massDeletionRows
	return f
}

// MinRows checks the size of a full load.
func MinRows(rows, least int64) Finding {
	return Finding{Check: "row_count.min", Expected: "at least " + Rows(least), Found: Rows(rows), Failed: rows < least}
}

// Part checks what share of all rows some rows are. The example, if any, describes one of them.
func Part(check string, rows, all int64, limit *spec.Share, example string) Finding {
	share := spec.ShareOf(rows, all)
	f := Finding{Check: check, Found: fmt.Sprintf("%s (%s of %s)", share, humanize.Comma(rows), Rows(all))}
	if example != "" {
		f.Found += ", as in " + example
	}
	return f.Limit(share, limit)
}

func (e *evaluation) manifest() {
	if stated := e.load.StatedRows; stated != nil {
		e.add(Finding{Check: "manifest", Expected: Rows(*stated), Found: Rows(e.load.Tally.Read()), Failed: *stated != e.load.Tally.Read()})
	}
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
	// Keys that go without others in their place are for row_count.max_drop to judge.
	before, now := cmp.Or(e.live.Profile.Lists, e.live.Profile.Rows), cmp.Or(e.load.Lists, e.load.Rows)
	replaced := share - spec.ShareOf(max(before-now, 0), before)
	gone.Expected = "at most half replaced by other keys"
	gone.Failed = replaced > 0.5 && int64(float64(replaced)*float64(before)) > massDeletionRows
	// A few keys may all be replaced, but not by keys that are written another way.
	if change := changeOfForm(Keys(probes), Keys(Thin(e.load.Probes))); change != "" && replaced > 0.5 {
		gone.Found, gone.Failed = gone.Found+", for "+change, true
	}
	e.add(gone.Limit(share, e.limits.MaxLost))
	different, share := sampled("max_changed", changed)
	e.add(different.Limit(share, e.limits.MaxChanged))
}

// Rows writes a count of rows for people.
func Rows(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return humanize.Comma(n) + " rows"
}
