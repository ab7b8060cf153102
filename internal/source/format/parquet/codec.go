package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// codecs stand in for the library's, which expand a page to any size.
// It gives Decode a dst as long as the page's header says that the page is.
var codecs = parquet.FileCompressionCodecs(
	codec{&parquet.Snappy, expandSnappy},
	codec{&parquet.Zstd, expandZstd},
	codec{&parquet.Gzip, streamed(func() stream { return new(gzip.Reader) })},
	codec{&parquet.Brotli, streamed(func() stream { return brotli.NewReader(nil) })},
	codec{&parquet.Lz4Raw, expandLZ4},
	codec{parquet.LookupCompressionCodec(format.Lz4), expandHadoopLZ4},
)

var errOverflow = errors.New("a page expands to more bytes than its header says")

// An expander decompresses src into dst, and fails if it does not fit.
type expander func(dst, src []byte) ([]byte, error)

type codec struct {
	compress.Codec
	expand expander
}

// Decode takes no bytes for no values, as in a version 2 page of nulls.
func (c codec) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 || len(dst) == 0 {
		return dst[:0], nil
	}
	return c.expand(dst, src)
}

func expandSnappy(dst, src []byte) ([]byte, error) {
	if size, _ := binary.Uvarint(src); size > uint64(len(dst)) {
		return nil, errOverflow
	}
	return parquet.Snappy.Decode(dst, src)
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

func expandZstd(dst, src []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	page, err := decoder.DecodeAll(src, dst[:0])
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(page) > len(dst) {
		return nil, errOverflow
	}
	return page, err
}

// A stream is a decompressor that can be used again.
type stream interface {
	io.Reader
	Reset(src io.Reader) error
}

func streamed(newStream func() stream) expander {
	idle := sync.Pool{New: func() any { return newStream() }}
	return func(dst, src []byte) ([]byte, error) {
		s := idle.Get().(stream)
		if err := s.Reset(bytes.NewReader(src)); err != nil {
			return nil, err
		}
		page := &pageWriter{room: dst}
		if _, err := io.Copy(page, s); err != nil {
			return nil, err
		}
		idle.Put(s)
		return dst[:len(dst)-len(page.room)], nil
	}
}

// pageWriter fills a page and refuses more.
type pageWriter struct{ room []byte }

func (w *pageWriter) Write(p []byte) (int, error) {
	if len(p) > len(w.room) {
		return 0, errOverflow
	}
	w.room = w.room[copy(w.room, p):]
	return len(p), nil
}

func expandLZ4(dst, src []byte) ([]byte, error) {
	n, err := lz4.UncompressBlock(src, dst[:len(dst):len(dst)])
	return dst[:n], err
}

// expandHadoopLZ4 reads the frames of Hadoop, which splits a large one into several blocks.
// Some writers put one bare block under the same codec's name.
func expandHadoopLZ4(dst, src []byte) ([]byte, error) {
	if n, ok := expandFrames(dst, src); ok {
		return dst[:n], nil
	}
	return expandLZ4(dst, src)
}

// expandFrames reports whether src is frames that fit in dst. A frame is its expanded
// length and then blocks, each of which comes after its compressed length.
func expandFrames(dst, src []byte) (int, bool) {
	done, frameEnd := 0, 0
	for len(src) >= 4 {
		length := int64(binary.BigEndian.Uint32(src))
		src = src[4:]
		if done == frameEnd {
			if length > int64(len(dst)-done) {
				return 0, false
			}
			frameEnd += int(length)
			continue
		}
		if length > int64(len(src)) {
			return 0, false
		}
		n, err := lz4.UncompressBlock(src[:length], dst[done:frameEnd:frameEnd])
		if err != nil {
			return 0, false
		}
		done, src = done+n, src[length:]
	}
	return done, len(src) == 0 && done == frameEnd
}
