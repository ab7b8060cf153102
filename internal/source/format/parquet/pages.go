package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"feeder/internal/source/format/table"
)

// pages reads the pages of one column chunk.
//
// Some writers, such as DuckDB, take the deltas of 32-bit integers in 64 bits, so that a delta can
// be 33 bits wide. The library unpacks those wrongly, with no error. The delta encoding is the same
// for both widths, so such pages are decoded as 64-bit integers, whose low halves are the values.
type pages struct {
	leaf *parquet.Column
	// direct reads head, which is whole unless it has ended early: at a delta page, or at a large one.
	whole, head chunk
	direct      *parquet.FilePages
	// lent is the library's page that was returned last.
	lent parquet.Page
	// spilled follows direct from the first large page on.
	spilled *spilledPages
	// widened follows direct from the first delta page of 32-bit integers on, if there is one.
	widened  *parquet.FilePages
	widening bool
	narrowed []int32
}

// A page has size entries. Data has the values of those that are not null or, with a dictionary, their indexes.
type page struct {
	definitions, repetitions []byte
	size                     int
	data                     encoding.Values
	dictionary               parquet.Dictionary
}

func openPages(file *table.File, footer *parquet.File, group int64, leaf *parquet.Column, spillOver int64) (*pages, error) {
	metadata := &footer.Metadata().RowGroups[group].Columns[leaf.Index()].MetaData
	whole := newChunk(file, metadata)
	if canSpill(metadata) {
		whole.spillOver = spillOver
	}
	p := &pages{leaf: leaf, whole: whole, head: whole}
	if isPadded(footer, leaf, whole) {
		var err error
		p.direct, err = unpaddedPages(&p.head, leaf)
		return p, err
	}
	if leaf.Type().Kind() == parquet.Int32 && slices.Contains(metadata.Encoding, format.DeltaBinaryPacked) {
		tail, err := fromFirstDelta(whole)
		if err != nil {
			return nil, err
		}
		widened, err := standIn(tail, leaf, format.Int64, metadata.Codec, codecs)
		if err != nil {
			return nil, err
		}
		p.head.end, p.widened = tail.next, pagesOf(widened, 0, 0, &tail)
	}
	p.direct = pagesOf(footer, group, leaf.Index(), &p.head)
	return p, nil
}

func pagesOf(footer *parquet.File, group int64, column int, from *chunk) *parquet.FilePages {
	return footer.RowGroups()[group].ColumnChunks()[column].(*parquet.FileColumnChunk).PagesFrom(from)
}

// fromFirstDelta skips the pages that a writer filled before it outgrew its dictionary.
func fromFirstDelta(c chunk) (chunk, error) {
	for c.next < c.end {
		rest := c
		header, err := c.passPage(nil)
		if err != nil {
			return chunk{}, err
		}
		if header.DataPageHeader.V.Encoding == format.DeltaBinaryPacked || header.DataPageHeaderV2.V.Encoding == format.DeltaBinaryPacked {
			return rest, nil
		}
	}
	return c, nil
}

// standIn returns a footer whose only column is c, with the levels of leaf and the given type and codec.
func standIn(
	c chunk, leaf *parquet.Column, typ format.Type, codec format.CompressionCodec, codecs parquet.FileOption,
) (*parquet.File, error) {
	one := thrift.New[int32](1)
	schema := []format.SchemaElement{{Name: "root", NumChildren: one}}
	for level := range leaf.MaxDefinitionLevel() {
		repetition := format.Optional
		if level < leaf.MaxRepetitionLevel() {
			repetition = format.Repeated
		}
		schema = append(schema, format.SchemaElement{Name: "level", NumChildren: one, RepetitionType: thrift.New(repetition)})
	}
	schema = append(schema, format.SchemaElement{Name: leaf.Name(), Type: thrift.New(typ), RepetitionType: thrift.New(format.Required)})
	column := format.ColumnChunk{MetaData: format.ColumnMetaData{
		Type: typ, Encoding: c.metadata.Encoding, PathInSchema: c.metadata.PathInSchema, Codec: codec,
		NumValues: c.metadata.NumValues, DataPageOffset: c.next, TotalCompressedSize: c.end - c.next,
	}}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &format.FileMetaData{
		Schema: schema, RowGroups: []format.RowGroup{{Columns: []format.ColumnChunk{column}}},
	})
	if err != nil {
		return nil, err
	}
	const magic = "PAR1"
	data := slices.Concat([]byte(magic), footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
	return parquet.OpenFile(bytes.NewReader(data), int64(len(data)), append(slices.Clip(fileOptions), codecs)...)
}

// next returns a page that lasts until the next call, or io.EOF.
func (p *pages) next() (page, error) {
	p.release()
	switch {
	case p.spilled != nil:
		return p.spilled.next()
	case p.widening:
		return p.nextWidened()
	}
	read, err := p.read(p.direct)
	switch {
	case !errors.Is(err, io.EOF):
		return read, err
	case p.widened != nil:
		p.widening = true
	case p.head.end < p.whole.end:
		rest := p.whole
		rest.next = p.head.end
		p.spilled = newSpilledPages(p.whole, rest, p.leaf)
	default:
		return page{}, err
	}
	return p.next()
}

func (p *pages) read(from *parquet.FilePages) (page, error) {
	lent, err := from.ReadPage()
	if err != nil {
		return page{}, err
	}
	p.lent = lent
	return page{
		definitions: lent.DefinitionLevels(), repetitions: lent.RepetitionLevels(),
		size: int(lent.NumValues()), data: lent.Data(), dictionary: lent.Dictionary(),
	}, nil
}

func (p *pages) nextWidened() (page, error) {
	read, err := p.read(p.widened)
	if err != nil {
		return page{}, err
	}
	wide := read.data.Int64()
	p.narrowed = slices.Grow(p.narrowed[:0], len(wide))[:len(wide)]
	for i, v := range wide {
		p.narrowed[i] = int32(v)
	}
	read.data = encoding.Int32Values(slices.Clip(p.narrowed))
	return read, nil
}

func (p *pages) release() {
	if p.lent != nil {
		parquet.Release(p.lent)
		p.lent = nil
	}
}

func (p *pages) close() {
	p.release()
	_ = p.direct.Close()
	if p.widened != nil {
		_ = p.widened.Close()
	}
	if p.spilled != nil {
		p.spilled.close()
	}
}
