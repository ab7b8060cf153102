package parquet

import (
	"bytes"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"
)

// padding ends each version 1 page of fastparquet. In a page of plain strings the library takes
// it for two more of them, and prints a warning that no option turns off. A page of INT96 it takes for damaged.
var padding = make([]byte, 8)

// isPadded goes by the first page, since fastparquet writes all of a chunk's pages alike.
func isPadded(footer *parquet.File, leaf *parquet.Column, c chunk) bool {
	if kind := leaf.Type().Kind(); !byFastparquet(footer) || kind != parquet.ByteArray && kind != parquet.Int96 {
		return false
	}
	header, err := c.passPage(nil)
	return err == nil && header.Type == format.DataPage && header.DataPageHeader.V.Encoding == format.Plain
}

// unpaddedPages calls the chunk compressed whether or not it is, since only a codec sees a page before it is decoded.
func unpaddedPages(c *chunk, leaf *parquet.Column) (*parquet.FilePages, error) {
	trimming := unpadder{Codec: &parquet.Snappy, actual: leaf.Compression()}
	footer, err := standIn(*c, leaf, c.metadata.Type, format.Snappy, parquet.FileCompressionCodecs(trimming))
	if err != nil {
		return nil, err
	}
	return pagesOf(footer, 0, 0, c), nil
}

type unpadder struct {
	compress.Codec
	actual compress.Codec
}

func (u unpadder) Decode(dst, src []byte) ([]byte, error) {
	page, err := u.actual.Decode(dst, src)
	return bytes.TrimSuffix(page, padding), err
}
