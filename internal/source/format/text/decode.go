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

	"feeder/internal/fault"
	"feeder/internal/source/format/magic"
	"feeder/internal/source/format/table"
)

const (
	utf8BOM = "\ufeff"
	// maxZstdWindow admits what zstd --long writes.
	maxZstdWindow = 128 << 20
	// Past its first inflationGrace bytes, a file may be maxInflation times what it is compressed to.
	maxInflation, inflationGrace = 500, 64 << 20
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

// codecOf goes by a file's first bytes, and by its name if they say nothing, as when it is cut short. It refuses what is not text.
func codecOf(name string, stored *bufio.Reader) (string, error) {
	head, err := stored.Peek(magic.HeadBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	switch kind := magic.Of(name, head); {
	case kind == magic.Gzip:
		return "gzip", nil
	case kind == magic.Zstd:
		return "zstd", nil
	case kind.Instead != "":
		return "", fault.BadInput.Errorf("%s %s", name, kind.Refusal())
	case kind.Name != "":
		return "", fault.BadInput.Errorf("%s is %s, but the parts before it are text; write all parts in one format", name, kind.Name)
	}
	codec, _ := Compression(name)
	return codec, nil
}

// openWhole reads a file from its start, whatever its compression and encoding.
func (f *Format) openWhole(file *table.File) (*lines, error) {
	l := &lines{name: file.Name}
	packed := io.NewSectionReader(file, 0, file.Size)
	stored := bufio.NewReaderSize(packed, blockBytes)
	codec, err := codecOf(file.Name, stored)
	if err != nil {
		return nil, err
	}
	var stream io.Reader = stored
	switch codec {
	case "gzip":
		unzipped, err := gzip.NewReader(stream)
		if err != nil {
			return nil, err
		}
		stream = &inflation{name: file.Name, src: unzipped, packed: packed}
	case "zstd":
		unzipped, err := zstd.NewReader(stream, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		stream, l.release = &inflation{name: file.Name, src: unzipped, packed: packed}, unzipped.Close
	}

	buffered := bufio.NewReaderSize(stream, blockBytes)
	head, err := buffered.Peek(magic.HeadBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		l.close()
		return nil, err
	}
	if inner := magic.Of("", head); inner != (magic.Kind{}) {
		l.close()
		return nil, fault.BadInput.Errorf("%s is compressed with %s, and what it holds is %s; "+
			"only text is read that way, so decompress it with `%[2]s -d`", file.Name, codec, inner.Name)
	}
	// UTF-8 passes through untouched, so that its offsets are the file's and its faults stay visible.
	var fallback transform.Transformer = transform.Nop
	if f.Encoding != nil {
		fallback = f.Encoding.NewDecoder()
	}
	if bytes.HasPrefix(head, []byte(utf8BOM)) {
		l.offset = int64(len(utf8BOM))
	} else {
		l.transcoded = f.Encoding != nil || bytes.HasPrefix(head, []byte{0xff, 0xfe}) || bytes.HasPrefix(head, []byte{0xfe, 0xff})
	}
	decoded := bufio.NewReaderSize(transform.NewReader(buffered, unicode.BOMOverride(fallback)), blockBytes)
	if head, err = decoded.Peek(blockBytes); err != nil && !errors.Is(err, io.EOF) {
		l.close()
		return nil, err
	}
	l.framing = framingOf(f.Kind, head)
	l.src = l.framing.reader(file.Name, decoded, true, true)
	l.seekable = codec == "" && !l.transcoded
	return l, nil
}

// inflation stops a small file that would take hours to read.
type inflation struct {
	name   string
	src    io.Reader
	packed io.Seeker
	size   int64
}

func (r *inflation) Read(p []byte) (int, error) {
	n, err := r.src.Read(p)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return 0, fault.BadInput.Errorf("%s is damaged, or needs a zstd window of more than %d MiB, which is the limit; "+
			"compress it without --long", r.name, maxZstdWindow>>20)
	}
	r.size += int64(n)
	if taken, _ := r.packed.Seek(0, io.SeekCurrent); r.size > inflationGrace+maxInflation*taken {
		return 0, fault.BadInput.Errorf("%s expands to more than %d times its size, which is the limit; if that is meant, store it uncompressed",
			r.name, maxInflation)
	}
	return n, err
}
