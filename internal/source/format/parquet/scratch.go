package parquet

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"feeder/internal/fault"
)

// A scratch is a temporary file that holds one expanded page, or a staged row group. Its zero value is ready.
type scratch struct {
	file *os.File
	// size is what has been written, and limit what the page's header allows.
	size, limit int64
}

// streamers expand a page as they read it. LZ4 has none.
var streamers = map[format.CompressionCodec]func(out *scratch, in *bufio.Reader) error{
	format.Uncompressed: func(out *scratch, in *bufio.Reader) error { return out.copy(in) },
	format.Snappy:       unsnap,
	format.Brotli:       func(out *scratch, in *bufio.Reader) error { return out.copy(brotli.NewReader(in)) },
	format.Gzip: func(out *scratch, in *bufio.Reader) error {
		expanded, err := gzip.NewReader(in)
		if err != nil {
			return err
		}
		return out.copy(expanded)
	},
	format.Zstd: func(out *scratch, in *bufio.Reader) error {
		expanded, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		defer expanded.Close()
		return out.copy(expanded)
	},
}

// expand replaces the content with the page that c has just passed.
func (s *scratch) expand(c *chunk, header *format.PageHeader) error {
	stored := int64(header.CompressedPageSize)
	s.size, s.limit = 0, int64(header.UncompressedPageSize)
	sum := crc32.NewIEEE()
	var page io.Reader = io.NewSectionReader(c.file, c.next-stored, stored)
	if header.CRC != 0 {
		page = io.TeeReader(page, sum)
	}
	in := bufio.NewReaderSize(page, int(min(stored, 2*readBufferBytes)))

	// A page of version 2 does not compress its levels, and need not compress its values.
	codec, v2 := c.metadata.Codec, header.DataPageHeaderV2.V
	if v2.IsCompressed.Valid && !v2.IsCompressed.V {
		codec = format.Uncompressed
	}
	err := s.copy(io.LimitReader(in, int64(v2.RepetitionLevelsByteLength)+int64(v2.DefinitionLevelsByteLength)))
	if err == nil && s.size < min(stored, s.limit) {
		err = streamers[codec](s, in)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, in)
	}
	switch {
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	case err == nil && sum.Sum32() != uint32(header.CRC):
		return errors.New("the checksum of a page is wrong")
	}
	return err
}

func (s *scratch) copy(from io.Reader) error {
	_, err := io.Copy(s, from)
	return err
}

// Write implements io.Writer.
func (s *scratch) Write(p []byte) (int, error) {
	if s.size+int64(len(p)) > s.limit {
		return 0, errOverflow
	}
	if s.file == nil {
		if err := s.create(); err != nil {
			return 0, noScratch(err)
		}
	}
	n, err := s.file.WriteAt(p, s.size)
	s.size += int64(n)
	if err != nil {
		return n, noScratch(err)
	}
	return n, nil
}

func (s *scratch) create() (err error) {
	if s.file, err = os.CreateTemp("", "feeder-page-"); err != nil {
		return err
	}
	// A file with no name does not outlast a worker that is killed.
	return os.Remove(s.file.Name())
}

func noScratch(err error) error {
	return fault.Config.Errorf("a large Parquet page or row group needs a temporary file: %w; "+
		"set the worker's TMPDIR to a folder with room", err)
}

// section ends where the page does, since the file may still hold the rest of a longer one.
func (s *scratch) section(from, length int64) *io.SectionReader {
	return io.NewSectionReader(s.file, from, max(0, min(length, s.size-from)))
}

func (s *scratch) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
