package text

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"feeder/internal/source/file/table"
)

const (
	utf8BOM = "\ufeff"
	// maxZstdWindow admits what zstd --long writes.
	maxZstdWindow = 128 << 20
)

// Compression returns "gzip" or "zstd" for a file name that says so, and the name without that ending.
func Compression(name string) (codec, rest string) {
	ext := filepath.Ext(name)
	switch strings.ToLower(ext) {
	case ".gz", ".gzip":
		return "gzip", strings.TrimSuffix(name, ext)
	case ".zst", ".zstd":
		return "zstd", strings.TrimSuffix(name, ext)
	}
	return "", name
}

// openWhole reads a file from its start, whatever its compression and encoding.
func (f *Format) openWhole(file *table.File) (*lines, error) {
	l := &lines{name: file.Name}
	var stream io.Reader = bufio.NewReaderSize(io.NewSectionReader(file, 0, file.Size), blockBytes)
	codec, _ := Compression(file.Name)
	switch codec {
	case "gzip":
		unzipped, err := gzip.NewReader(stream)
		if err != nil {
			return nil, err
		}
		stream = unzipped
	case "zstd":
		unzipped, err := zstd.NewReader(stream, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		stream, l.release = unzipped, unzipped.Close
	}

	buffered := bufio.NewReaderSize(stream, blockBytes)
	head, err := buffered.Peek(len(utf8BOM))
	if err != nil && !errors.Is(err, io.EOF) {
		l.close()
		return nil, err
	}
	// UTF-8 passes through untouched, so that its offsets are the file's and its faults stay visible.
	var fallback transform.Transformer = transform.Nop
	if f.Encoding != nil {
		fallback = f.Encoding.NewDecoder()
	}
	if string(head) == utf8BOM {
		l.offset = int64(len(utf8BOM))
	} else {
		l.transcoded = f.Encoding != nil || bytes.HasPrefix(head, []byte{0xff, 0xfe}) || bytes.HasPrefix(head, []byte{0xfe, 0xff})
	}
	l.src = transform.NewReader(buffered, unicode.BOMOverride(fallback))
	l.seekable = codec == "" && !l.transcoded
	return l, nil
}
