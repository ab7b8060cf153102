package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"feeder/internal/fault"
	"feeder/internal/source/format/table"
)

const (
	// maxBlockBytes bounds a block, packed and unpacked. Writers end one at about 64 KiB.
	maxBlockBytes = 128 << 20
	bufferBytes   = 64 << 10
	syncBytes     = 16
	fileMagic     = "Obj\x01"
)

var errLargeBlock = fmt.Errorf("a block is larger than %d MiB, which is the limit", maxBlockBytes>>20)

// container walks a file's blocks. The library's own decoder cannot start at a block, knows
// neither bzip2 nor xz, allocates whatever size a block states, and takes some cuts for the file's end.
type container struct {
	file   *table.File
	schema []byte
	unpack func(packed []byte) ([]byte, error)
	sync   [syncBytes]byte
	// julian says that the writer counted early days by the Julian calendar, as Spark 2 and Hive do.
	julian bool

	section *io.SectionReader
	in      *bufio.Reader
	start   int64
}

func openContainer(file *table.File) (*container, error) {
	c := &container{file: file}
	c.seek(0, file.Size)
	if head, _ := c.in.Peek(len(fileMagic)); string(head) != fileMagic {
		return nil, errors.New("it does not start as an Avro container file does")
	}
	_, _ = c.in.Discard(len(fileMagic))
	meta, err := c.metadata()
	if err == nil {
		_, err = io.ReadFull(c.in, c.sync[:])
	}
	if err != nil {
		return nil, cutShort("its header", err)
	}
	_, legacy := meta["org.apache.spark.legacyDateTime"]
	c.julian = legacy || bytes.HasPrefix(meta["org.apache.spark.version"], []byte("2.")) || string(meta["writer.proleptic"]) == "false"
	codec := string(meta["avro.codec"])
	if c.schema, c.unpack = meta["avro.schema"], codecs[codec]; c.unpack == nil {
		return nil, fault.BadInput.Errorf("%s has the Avro codec %.40q, which is not supported; have its writer use deflate, snappy or zstandard",
			file.Name, codec)
	}
	return c, nil
}

func (c *container) seek(start, end int64) {
	c.start, c.section = start, io.NewSectionReader(c.file, start, end-start)
	c.in = bufio.NewReaderSize(c.section, bufferBytes)
}

func (c *container) offset() int64 {
	taken, _ := c.section.Seek(0, io.SeekCurrent)
	return c.start + taken - int64(c.in.Buffered())
}

func (c *container) metadata() (map[string][]byte, error) {
	meta := map[string][]byte{}
	for {
		count, err := binary.ReadVarint(c.in)
		if err == nil && count < 0 {
			count = -count
			_, err = binary.ReadVarint(c.in)
		}
		if err != nil || count == 0 {
			return meta, err
		}
		for range count {
			key, err := c.sized()
			if err != nil {
				return nil, err
			}
			if meta[string(key)], err = c.sized(); err != nil {
				return nil, err
			}
		}
	}
}

// sized reads bytes that follow their length.
func (c *container) sized() ([]byte, error) {
	size, err := binary.ReadVarint(c.in)
	switch {
	case err != nil:
		return nil, err
	case size < 0 || size > c.file.Size-c.offset():
		return nil, io.ErrUnexpectedEOF
	case size > maxBlockBytes:
		return nil, errLargeBlock
	}
	data := make([]byte, size)
	_, err = io.ReadFull(c.in, data)
	return data, err
}

// next returns a block as it is stored, or io.EOF after the last.
func (c *container) next() (rows int64, packed []byte, err error) {
	if _, err := c.in.Peek(1); err != nil {
		return 0, nil, err
	}
	at := c.offset()
	var marker [syncBytes]byte
	if rows, err = binary.ReadVarint(c.in); err == nil {
		packed, err = c.sized()
	}
	if err == nil {
		_, err = io.ReadFull(c.in, marker[:])
	}
	if err == nil && (marker != c.sync || rows < 0 || rows > maxBlockBytes) {
		err = errors.New("it is not framed as a block is")
	}
	if err != nil {
		return 0, nil, cutShort(fmt.Sprint("the block at byte ", at), err)
	}
	return rows, packed, nil
}

// cutShort does not wrap the cause: it may be an io.EOF, which callers take for success.
func cutShort(place string, cause error) error {
	return fmt.Errorf("%s: %s", place, cause.Error())
}

var codecs = map[string]func(packed []byte) ([]byte, error){
	"":          stored,
	"null":      stored,
	"snappy":    unsnappy,
	"deflate":   func(packed []byte) ([]byte, error) { return readBlock(flate.NewReader(bytes.NewReader(packed))) },
	"bzip2":     func(packed []byte) ([]byte, error) { return readBlock(bzip2.NewReader(bytes.NewReader(packed))) },
	"xz":        unxz,
	"zstandard": unzstd,
}

func stored(packed []byte) ([]byte, error) { return packed, nil }

func readBlock(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBlockBytes+1))
	if len(data) > maxBlockBytes {
		return nil, errLargeBlock
	}
	return data, err
}

func unsnappy(packed []byte) ([]byte, error) {
	end := len(packed) - crc32.Size
	if end < 0 {
		return nil, io.ErrUnexpectedEOF
	}
	if size, _ := snappy.DecodedLen(packed[:end]); size > maxBlockBytes {
		return nil, errLargeBlock
	}
	data, err := snappy.Decode(nil, packed[:end])
	if err == nil && crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(packed[end:]) {
		return nil, errors.New("its checksum is wrong")
	}
	return data, err
}

func unxz(packed []byte) ([]byte, error) {
	r, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return readBlock(r)
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlockBytes))
})

func unzstd(packed []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(packed, nil)
}
