package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding"

	"feeder/internal/record"
	"feeder/internal/source/format/table"
)

var errTooLarge = fmt.Errorf("is larger than %d MiB", table.MaxRecordBytes>>20)

// column walks the pages of one column chunk. An entry is a value, a null or an empty list.
type column struct {
	field
	name     string
	goal     goal
	pages    *pages
	maxLevel byte

	definitions []byte // empty for a required column
	repetitions []byte
	entry, size int // the next entry of the page, and how many it has
	value       int // the next value that is not null

	get        getter
	indexed    bool
	indexes    []int32
	dictionary getter
	// widest bounds the bytes of a value in the page or its dictionary.
	widest int

	elements []record.Value
	// floats is set while the page holds floats that lists take as they are.
	floats floatLists
}

// verdict is what the columns have found out about one row.
type verdict struct {
	size   int
	column string
	err    error
	// unread names every column that has failed, of which column is the first.
	unread []string
}

func (v *verdict) fail(column string, err error) {
	if v.err == nil {
		v.column, v.err = column, err
	}
	if !slices.Contains(v.unread, column) {
		v.unread = append(v.unread, column)
	}
}

// fit stops at the end of the page, since the next may have wider values.
func (c *column) fit(rows, size int) (int, error) {
	if err := c.advance(); err != nil {
		return 0, err
	}
	entries := min(c.size-c.entry, size/c.widest)
	if !c.list {
		return max(1, min(rows, entries)), nil
	}
	// A list is whole once the next has started.
	whole := 0
	for ahead := c.repetitions[c.entry : c.entry+entries]; whole < rows && len(ahead) > 0; whole++ {
		next := bytes.IndexByte(ahead[1:], 0)
		if next < 0 {
			break
		}
		ahead = ahead[1+next:]
	}
	return max(1, whole), nil
}

func widestOf(data encoding.Values) int {
	widest := 8
	if data.Kind() == encoding.FixedLenByteArray {
		_, size := data.FixedLenByteArray()
		return max(widest, size)
	}
	if data.Kind() == encoding.ByteArray {
		_, offsets := data.ByteArray()
		for i := 1; i < len(offsets); i++ {
			widest = max(widest, int(offsets[i]-offsets[i-1]))
		}
	}
	return widest
}

// read puts the next len(rows) values in every stride-th cell.
func (c *column) read(cells []record.Value, stride int, rows []verdict) error {
	for row := 0; row < len(rows); {
		if err := c.advance(); err != nil {
			return err
		}
		if c.list {
			v, err := c.readList(&rows[row])
			if err != nil {
				return err
			}
			cells[row*stride] = v
			row++
			continue
		}
		n := min(len(rows)-row, c.size-c.entry)
		c.readScalars(cells[row*stride:], stride, rows[row:row+n])
		row += n
	}
	return nil
}

func (c *column) readScalars(cells []record.Value, stride int, rows []verdict) {
	var levels []byte
	if c.maxLevel > 0 {
		levels = c.definitions[c.entry : c.entry+len(rows)]
	}
	c.entry += len(rows)
	for row := range rows {
		if row < len(levels) && levels[row] != c.maxLevel {
			cells[row*stride] = record.Value{}
			continue
		}
		v, err := c.get(c.nextIndex())
		if err != nil {
			rows[row].fail(c.name, err)
		}
		rows[row].size += v.Size()
		cells[row*stride] = v
	}
}

func (c *column) nextIndex() int {
	c.value++
	if c.indexed {
		return int(c.indexes[c.value-1])
	}
	return c.value - 1
}

// readList reads one row's entries, which may go on in the next page.
func (c *column) readList(row *verdict) (record.Value, error) {
	if c.repetitions[c.entry] != 0 {
		return record.Value{}, errors.New("a row starts in the middle of a list")
	}
	if level := c.definitions[c.entry]; level < c.entryLevel {
		c.entry++
		if level == c.entryLevel-1 {
			return record.ListValue(c.goal.typ, nil), nil
		}
		return record.Value{}, c.skipFiller()
	}
	if n := c.plainLength(); n > 0 {
		list := c.floats(c.value, n)
		c.entry, c.value, row.size = c.entry+n, c.value+n, row.size+list.Size()
		return list, nil
	}
	c.elements = c.elements[:0]
	for size := 0; ; {
		var v record.Value
		if c.definitions[c.entry] == c.maxLevel {
			var err error
			if v, err = c.get(c.nextIndex()); err != nil {
				row.fail(c.name, fmt.Errorf("element %d: %w", len(c.elements)+1, err))
			}
		}
		if size += v.Size() + 8; size <= table.MaxRecordBytes {
			c.elements = append(c.elements, v)
		} else {
			row.fail(c.name, errTooLarge)
		}
		c.entry++
		if c.entry == c.size {
			if err := c.advance(); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return record.Value{}, err
			}
		}
		if c.repetitions[c.entry] == 0 {
			break
		}
	}
	list := record.ListValue(c.goal.typ, c.elements)
	row.size += list.Size()
	return list, nil
}

// skipFiller passes over what follows a null list. DuckDB gives a null array of fixed size an entry for each element.
func (c *column) skipFiller() error {
	for {
		if err := c.advance(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if c.repetitions[c.entry] == 0 || c.definitions[c.entry] >= c.entryLevel {
			return nil
		}
		c.entry++
	}
}

// advance makes sure that there is a next entry, or returns io.EOF.
func (c *column) advance() error {
	for c.entry == c.size {
		page, err := c.pages.next()
		if err != nil {
			return err
		}
		c.definitions, c.repetitions = page.definitions, page.repetitions
		c.entry, c.size, c.value = 0, page.size, 0
		data, dictionary := page.data, page.dictionary
		if c.indexed = dictionary != nil; !c.indexed {
			// Writers do not go back to a dictionary that they have outgrown.
			c.get, c.dictionary = c.open(data), nil
			c.floats, c.widest = c.openFloats(data, nil), widestOf(data)
			continue
		}
		if c.dictionary == nil {
			values := dictionary.Page().Data()
			c.dictionary, c.widest = c.open(values), widestOf(values)
		}
		c.get, c.indexes = c.dictionary, data.Int32()
		c.floats = c.openFloats(dictionary.Page().Data(), c.indexes)
	}
	return nil
}

func (c *column) open(data encoding.Values) getter {
	// A lone value that is wanted as a list is read as its element, so that it is spelt as in a list.
	get := c.scalar.open(data, goal{typ: c.goal.typ.Elem(), zone: c.goal.zone})
	if c.scalar.typ == c.goal.typ {
		return get
	}
	return func(i int) (record.Value, error) {
		v, err := get(i)
		if err != nil {
			return v, err
		}
		return record.Convert(v, c.goal.typ, c.goal.zone)
	}
}

func (c *column) close() { c.pages.close() }
