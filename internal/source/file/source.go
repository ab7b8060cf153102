// Package file is the source for Parquet, Avro, Excel, CSV, TSV and JSON Lines: one file, a
// directory of parts, numbered shards, or the newest ready one of a table's partitions.
package file

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"io"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/file/partition"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

const defaultShardBytes = 16 << 20

// Source reads files. It keeps no state between calls.
type Source struct {
	spec       spec.Source
	files      table.Files
	calendar   partition.Calendar
	zone       *time.Location
	encoding   encoding.Encoding
	shardBytes int64
}

var _ source.Source = (*Source)(nil)

// New checks the settings. It does not look at the files.
func New(store blob.Store, src spec.Source, covers spec.Covers) (*Source, error) {
	if err := checkSettings(src); err != nil {
		return nil, err
	}
	files := table.Files{Store: store, Root: src.Root}
	if src.InS3() {
		files.Scheme = spec.S3Scheme
		src.File = files.Path(src.File)
	}
	src.File = filepath.Clean(src.File)
	s := &Source{
		spec:       src,
		files:      files,
		calendar:   partition.Calendar{Covers: covers},
		shardBytes: defaultShardBytes,
	}
	var err error
	if s.zone, err = loadZone(src.Zone); err != nil {
		return nil, err
	}
	if s.calendar.Zone, err = loadZone(covers.Zone); err != nil {
		return nil, err
	}
	if src.Encoding != "" {
		if s.encoding, err = htmlindex.Get(src.Encoding); err != nil {
			return nil, fault.Config.Errorf("`encoding:` %q is not known; try a name such as windows-1252, gb18030 or utf-16le", src.Encoding)
		}
		if s.encoding == unicode.UTF8 {
			s.encoding = nil
		}
	}
	return s, nil
}

func checkSettings(src spec.Source) error {
	switch src.Format {
	case "", spec.Parquet, spec.CSV, spec.TSV, spec.JSONL, spec.Avro, spec.XLSX:
	default:
		return fault.Config.Errorf("`format:` %q is not one of parquet, avro, xlsx, csv, tsv and jsonl", src.Format)
	}
	switch {
	case src.File == "":
		return fault.Config.Errorf("the source has no `file:`")
	case strings.Contains(src.File, "://") && !src.InS3():
		return fault.Config.Errorf("`file:` takes a local path or an s3:// URL")
	case utf8.RuneCountInString(src.Separator) > 1 || strings.ContainsAny(src.Separator, "\"\r\n\x00\ufffd"):
		return fault.Config.Errorf("`separator:` %q must be one character, and not a quote or a line break", src.Separator)
	}
	return nil
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fault.Config.Errorf("`zone:` %q is not an IANA zone such as Europe/Berlin", name)
	}
	return zone, nil
}

// Digest implements source.Source.
func (s *Source) Digest(ctx context.Context, in source.Input, progress source.Progress) (string, error) {
	hash, buffer := xxh3.New(), make([]byte, 256<<10)
	for _, part := range in.Parts {
		if part.Size == 0 {
			continue
		}
		// The size keeps apart inputs that have the same bytes in different parts.
		_, _ = hash.Write(binary.LittleEndian.AppendUint64(nil, uint64(part.Size)))
		if err := s.hashPart(ctx, hash, part, buffer, progress); err != nil {
			return "", err
		}
	}
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:]), nil
}

func (s *Source) hashPart(ctx context.Context, hash io.Writer, part source.Part, buffer []byte, progress source.Progress) error {
	file, err := s.files.Open(ctx, part, progress)
	if err != nil {
		return err
	}
	defer file.Close()
	for offset := int64(0); offset < part.Size; offset += int64(len(buffer)) {
		n, err := file.ReadAt(buffer[:min(int64(len(buffer)), part.Size-offset)], offset)
		if err != nil || ctx.Err() != nil {
			return file.Explain(ctx, err)
		}
		_, _ = hash.Write(buffer[:n])
	}
	return file.Unchanged(ctx)
}

// Plan implements source.Source. With no key wanted, it tells what columns the input has.
func (s *Source) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	told, err := s.formatByContent(ctx, in, progress)
	if err != nil {
		return source.Plan{}, err
	}
	f, err := s.format(in, told)
	if err != nil {
		return source.Plan{}, err
	}
	plan, err := s.planWithFolders(ctx, f, in, want, progress)
	plan.Format = string(told)
	return plan, err
}

// Opener implements source.Source. The strings of its values share the memory of
// a page or block, so clone those that are to be kept for long.
func (s *Source) Opener(plan source.Plan) (source.Opener, error) {
	f, err := s.format(plan.Input, spec.Format(plan.Format))
	if err != nil {
		return nil, err
	}
	return s.openerWithFolders(f, plan)
}
