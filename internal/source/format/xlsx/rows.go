package xlsx

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"feeder/internal/fault"
	"feeder/internal/source/format/table"
)

// A row has its cells that are not empty, from left to right.
type row struct {
	number int64
	cells  []cell
}

// at returns the cell in a column, counted from 0.
func (r row) at(column int) cell {
	if i, ok := slices.BinarySearchFunc(r.cells, column, func(c cell, column int) int { return c.column - column }); ok {
		return r.cells[i]
	}
	return cell{}
}

func (r row) hasNumber() bool {
	return slices.ContainsFunc(r.cells, func(c cell) bool { return c.value.Type().IsNumber() })
}

// rows streams a sheet. The library's own stream gives only text, in which a number, a date and an error look alike.
type rows struct {
	book    *book
	limited *io.LimitedReader
	decoder *xml.Decoder
	number  int64
	// onMerge, if set, is given each range of merged cells, such as A2:A4. They come after the rows.
	onMerge func(ref string) error
}

func (b *book) rows(s sheet) (*rows, error) {
	if s.part.UncompressedSize64 > maxSheetBytes {
		return nil, fault.BadInput.Errorf("%s: the sheet %q unpacks to more than %d MiB, which is the limit; save it as CSV",
			b.name, s.name, maxSheetBytes>>20)
	}
	// Closing the part would release nothing but memory.
	part, err := s.part.Open()
	if err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: part}
	return &rows{book: b, limited: limited, decoder: xml.NewDecoder(bufio.NewReader(limited))}, nil
}

// next returns the next row that is not empty, or io.EOF once the whole sheet has been found sound.
func (r *rows) next() (row, error) {
	for {
		r.limited.N = table.MaxRecordBytes
		found, err := r.step()
		if r.limited.N <= 0 {
			return row{}, fmt.Errorf("what follows row %d is larger than %d MiB", r.number, table.MaxRecordBytes>>20)
		}
		if err != nil || len(found.cells) > 0 {
			return found, err
		}
	}
}

func (r *rows) step() (row, error) {
	token, err := r.decoder.Token()
	start, _ := token.(xml.StartElement)
	switch {
	case start.Name.Local == "row":
		return r.row(start)
	case start.Name.Local == "mergeCell" && r.onMerge != nil:
		return row{}, r.onMerge(attribute(start, "ref"))
	}
	return row{}, err
}

func attribute(start xml.StartElement, name string) string {
	for _, a := range start.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// stored is a cell as the sheet has it.
type stored struct {
	Ref     string    `xml:"r,attr"`
	Type    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Formula *struct{} `xml:"f"`
	Value   string    `xml:"v"`
	Inline  string    `xml:"is>t"`
	Runs    []string  `xml:"is>r>t"`
}

func (r *rows) row(start xml.StartElement) (row, error) {
	found := row{number: r.number + 1}
	if ref := attribute(start, "r"); ref != "" {
		found.number, _ = strconv.ParseInt(ref, 10, 32)
	}
	if found.number <= r.number {
		return row{}, fmt.Errorf("the row after row %d is out of order", r.number)
	}
	r.number = found.number
	var err error
	if found.cells, err = r.cells(); err != nil {
		// The cause is not wrapped: it may be an io.EOF, which callers take for success.
		return row{}, fmt.Errorf("row %d: %s", r.number, err.Error())
	}
	return found, nil
}

// cells reads to the end of a row.
func (r *rows) cells() (cells []cell, _ error) {
	for column := 0; ; {
		s, more, err := r.stored()
		if !more {
			return cells, err
		}
		next := column + 1
		if s.Ref != "" {
			next, _ = excelize.ColumnNameToNumber(strings.TrimRight(s.Ref, "0123456789"))
		}
		if next <= column || next > excelize.MaxColumns {
			return nil, fmt.Errorf("the cell after column %d is out of place", column)
		}
		column = next
		c, err := r.book.cell(s)
		if err != nil {
			return nil, err
		}
		c.column = column - 1
		if !c.value.IsNull() || c.err != nil {
			cells = append(cells, c)
		}
	}
}

func (r *rows) stored() (s stored, more bool, _ error) {
	for {
		token, err := r.decoder.Token()
		if end, _ := token.(xml.EndElement); err != nil || end.Name.Local == "row" {
			return s, false, err
		}
		if start, _ := token.(xml.StartElement); start.Name.Local == "c" {
			err = r.decoder.DecodeElement(&s, &start)
			return s, err == nil, err
		}
	}
}
