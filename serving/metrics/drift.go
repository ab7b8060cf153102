package metrics

import (
	"maps"
	"slices"

	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/serving/data"
)

const (
	windowRows = 500
	// maxColumns bounds how many columns of a pipeline are measured.
	maxColumns = 100
)

// window has the latest rows served from one pipeline, and the shape of the first that were.
type window struct {
	version *data.Version
	rows    [][]record.Value
	next    int
	// reference outlasts a version, so that a shift which a new one brings shows as drift.
	reference map[string]checks.Histogram
}

func (w *window) add(v *data.Version, row []record.Value) {
	if row == nil {
		return
	}
	if w.version == nil || w.version.Pipeline != v.Pipeline {
		*w = window{reference: map[string]checks.Histogram{}}
	}
	if w.version != v && w.version != nil && !slices.Equal(w.version.Schema, v.Schema) {
		w.rows, w.next = nil, 0
	}
	w.version = v
	if len(w.rows) == windowRows {
		w.rows[w.next], w.next = row, (w.next+1)%windowRows
		return
	}
	if w.rows = append(w.rows, row); len(w.rows) < windowRows {
		return
	}
	for i, column := range w.columns() {
		if _, known := w.reference[column.Name]; !known {
			w.reference[column.Name] = checks.HistogramOf(w.rows, i)
		}
	}
}

func (w *window) columns() record.Schema {
	if w.version == nil {
		return nil
	}
	return w.version.Schema[:min(len(w.version.Schema), maxColumns)]
}

// copy returns a window that can be measured while w goes on.
func (w *window) copy() window {
	return window{version: w.version, rows: slices.Clone(w.rows), reference: maps.Clone(w.reference)}
}

// filled returns the share of the rows that have a value in a column.
func (w *window) filled(column int) float64 {
	n := 0
	for _, row := range w.rows {
		if !row[column].IsNull() && !row[column].IsNaN() {
			n++
		}
	}
	return float64(n) / float64(len(w.rows))
}
