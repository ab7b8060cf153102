package parquet

import (
	"io"

	"feeder/internal/record"
)

// cells yields one column's values in one row group.
type cells interface {
	// fit returns how many of the next rows are sure to take no more than size bytes, and at least one.
	fit(rows, size int) (int, error)
	// read puts the next len(rows) values in every stride-th cell.
	read(cells []record.Value, stride int, rows []verdict) error
	// advance returns io.EOF if the file stores no further value.
	advance() error
	close()
}

// unpaged is embedded by the cells that have no pages of the file to drain or to release.
type unpaged struct{}

func (unpaged) advance() error { return io.EOF }

func (unpaged) close() {}

// absent is a column that other parts have.
type absent struct{ unpaged }

func (absent) fit(rows, _ int) (int, error) { return rows, nil }

func (absent) read(cells []record.Value, stride int, rows []verdict) error {
	for row := range rows {
		cells[row*stride] = record.Value{}
	}
	return nil
}
