package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

// lengthBytes is the size of the length that comes before a string, or before a page's levels.
const lengthBytes = 4

// dictionary has the values that spilledPages looks up. They are in a temporary file if they are large, and else in memory.
type dictionary struct {
	io.ReaderAt
	page         scratch
	count, width int64
	// ends has the end of each value, unless they have one width.
	ends []uint32
}

func openDictionary(c chunk, width int) (*dictionary, error) {
	header, err := c.passPage(nil)
	if err != nil {
		return nil, err
	}
	if header.Type != format.DictionaryPage {
		return nil, errors.New("a page refers to a dictionary, and its column has none")
	}
	d := &dictionary{count: int64(header.DictionaryPageHeader.V.NumValues), width: int64(width)}
	if err := d.load(&c, &header); err != nil {
		d.page.close()
		return nil, err
	}
	return d, nil
}

func (d *dictionary) load(c *chunk, header *format.PageHeader) error {
	if err := d.page.expand(c, header); err != nil {
		return err
	}
	d.ReaderAt = d.page.section(0, d.page.size)
	if !isLarge(header, c.spillOver) {
		data := make([]byte, d.page.size)
		if _, err := io.ReadFull(d.page.section(0, d.page.size), data); err != nil {
			return errShortPage
		}
		d.ReaderAt = bytes.NewReader(data)
	}
	for end := int64(0); d.width == 0 && int64(len(d.ends)) < d.count; {
		length, err := readLength(io.NewSectionReader(d, end, lengthBytes))
		end += lengthBytes + length
		if err != nil || end > d.page.size {
			return errShortPage
		}
		d.ends = append(d.ends, uint32(end))
	}
	return nil
}

// find returns where a value is.
func (d *dictionary) find(index uint32) (start, length int64, err error) {
	switch {
	case int64(index) >= d.count:
		return 0, 0, fmt.Errorf("a page refers to value %d of a dictionary of %d", index, d.count)
	case d.width > 0:
		return int64(index) * d.width, d.width, nil
	case index > 0:
		start = int64(d.ends[index-1])
	}
	start += lengthBytes
	return start, int64(d.ends[index]) - start, nil
}

func readLength(from io.Reader) (int64, error) {
	var length [lengthBytes]byte
	_, err := io.ReadFull(from, length[:])
	return int64(binary.LittleEndian.Uint32(length[:])), err
}
