package table

import (
	"slices"
	"strings"

	"feeder/internal/record"
	"feeder/internal/source"
)

const (
	// MaxColumns bounds the columns that are read.
	MaxColumns = 10_000
	// MaxRecordBytes bounds a record of text, and the strings and lists of a Parquet row.
	MaxRecordBytes = 16 << 20
	// BatchRows is the most records that a batch holds.
	BatchRows = 1024
	// BatchBytes ends a batch of large records early.
	BatchBytes = 2 << 20

	batchCells = 64 << 10
)

// Reset empties the batch and sizes its cells for rows of the given width.
// It returns how many records fit.
func Reset(batch *source.Batch, width int) int {
	rows := max(1, min(BatchRows, batchCells/max(1, width)))
	batch.Rows, batch.Rejects, batch.Filtered = batch.Rows[:0], batch.Rejects[:0], batch.Filtered[:0]
	batch.Cells = slices.Grow(batch.Cells[:0], rows*width)[:rows*width]
	return rows
}

// Slot returns the cells of the batch's nth row.
func Slot(batch *source.Batch, width, n int) []record.Value {
	return batch.Cells[n*width : (n+1)*width : (n+1)*width]
}

// RejectKey returns a copy of a rejected record's key columns, or nil unless they make a whole key.
func RejectKey(cells []record.Value) []string {
	var key []string
	for _, cell := range cells {
		if cell.Text() == "" || cell.Size() > record.MaxKeyBytes {
			return nil
		}
		key = append(key, strings.Clone(cell.Text()))
	}
	return key
}

// Recheck calls check for each row, whose first keys columns are its key, and makes a reject of each row that it blames.
func Recheck(batch *source.Batch, schema record.Schema, keys int, check func([]record.Value, *source.Reject)) {
	var reject source.Reject
	rows := batch.Rows[:0]
	for _, row := range batch.Rows {
		check(row.Values, &reject)
		if reject.Reason == "" {
			rows = append(rows, row)
			continue
		}
		reject.Position, reject.Key = row.Position, RejectKey(row.Values[:keys])
		reject.Keep(schema, row.Values)
		batch.Rejects = append(batch.Rejects, reject)
		reject = source.Reject{}
	}
	batch.Rows = rows
	batch.SortRejects()
}

// Excerpt returns a copy of as much of a record as a Reject holds.
func Excerpt(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), source.MaxExcerpt)], ""))
}
