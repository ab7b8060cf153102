package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"feeder/internal/record"
)

// A block is some rows of one column in a temporary file. Its header has the size of its body, the number of rows, and whether any
// of them failed. The body is packed: the rows' values and then, if any failed, a failure for each row.
const (
	blockRowsAt   = 8
	blockFailedAt = 9
	blockHeader   = 10
)

// A failure is a list of strings: the column, the error, and the cell, which need not be of its column's type.
var failureColumn = record.Column{Type: record.ListOf(record.String)}

// appendBlock may change values.
func appendBlock(dst []byte, values []record.Value, rows []verdict) []byte {
	var header [blockHeader]byte
	header[blockRowsAt] = byte(len(rows))
	for i := range rows {
		if rows[i].err == nil {
			continue
		}
		if header[blockFailedAt] == 0 {
			header[blockFailedAt] = 1
			values = slices.Concat(values, make([]record.Value, len(rows)))
		}
		values[len(rows)+i] = record.ListValue(record.String, []record.Value{
			record.StringValue(rows[i].column),
			record.StringValue(rows[i].err.Error()),
			record.StringValue(string(values[i].AppendTyped(nil))),
		})
		values[i] = record.Value{}
	}
	start := len(dst)
	dst = record.AppendPacked(append(dst, header[:]...), values)
	binary.LittleEndian.PutUint64(dst[start:], uint64(len(dst)-start-blockHeader))
	return dst
}

// stagedCells reads a column's blocks, and gives the values and verdicts that the column itself gave.
type stagedCells struct {
	// Staging has made sure that the column ends with its row group.
	unpaged
	in *bufio.Reader
	// schema has the column's type for each row that a block can have.
	schema record.Schema
	// values are what is left of a block. Failures has as many, or none.
	values, failures []record.Value
}

func newStagedCells(schema record.Schema, bufferBytes int) *stagedCells {
	return &stagedCells{in: bufio.NewReaderSize(nil, bufferBytes), schema: schema}
}

// fit stops at the end of the block, which is one row or else small.
func (c *stagedCells) fit(rows, _ int) (int, error) {
	if len(c.values) == 0 {
		if err := c.load(); err != nil {
			return 0, noScratch(errors.New(err.Error())) // an io.EOF would be blamed on the input
		}
	}
	return min(rows, len(c.values)), nil
}

func (c *stagedCells) load() error {
	header, err := c.take(blockHeader)
	if err != nil {
		return err
	}
	rows := int(header[blockRowsAt])
	schema := c.schema[:rows]
	if header[blockFailedAt] != 0 {
		schema = slices.Concat(schema, slices.Repeat(record.Schema{failureColumn}, rows))
	}
	body, err := c.take(int(binary.LittleEndian.Uint64([]byte(header))))
	if err != nil {
		return err
	}
	values, err := record.Unpack(body, schema)
	if err != nil {
		return err
	}
	c.values, c.failures = values[:rows], values[rows:]
	return nil
}

func (c *stagedCells) take(size int) (string, error) {
	var taken strings.Builder
	taken.Grow(size)
	for taken.Len() < size {
		some, err := c.in.Peek(min(size-taken.Len(), c.in.Size()))
		if err != nil {
			return "", err
		}
		taken.Write(some)
		_, _ = c.in.Discard(len(some)) // they are buffered
	}
	return taken.String(), nil
}

// read takes no more rows than fit has allowed.
func (c *stagedCells) read(cells []record.Value, stride int, rows []verdict) (err error) {
	for row, v := range c.values[:len(rows)] {
		if row < len(c.failures) && !c.failures[row].IsNull() {
			if v, err = replay(c.failures[row], &rows[row]); err != nil {
				return noScratch(err)
			}
		}
		rows[row].size += v.Size()
		cells[row*stride] = v
	}
	c.values, c.failures = c.values[len(rows):], c.failures[min(len(rows), len(c.failures)):]
	if len(c.values) == 0 {
		c.values, c.failures = nil, nil
	}
	return nil
}

// replay fails the row again, and returns the cell.
func replay(failure record.Value, row *verdict) (record.Value, error) {
	parts := slices.Collect(failure.Elements())
	column, reason, cell := parts[0].Text(), parts[1].Text(), parts[2].Text()
	row.fail(column, errors.New(reason))
	return record.UnpackTyped(cell)
}
