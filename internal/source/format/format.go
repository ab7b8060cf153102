// Package format reads the files of an input, for any driver that can list them: Parquet, Avro, Excel, CSV, TSV and JSON Lines.
package format

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

// DefaultShardBytes is the size at which a shard of text or Avro ends.
const DefaultShardBytes = 16 << 20

// Parts is the half of a source.Source that reads: Digest, Plan and Opener. A driver embeds it, and adds the half that finds and verifies.
// It chooses the format by the settings, the content and the names, and adds the columns that are in the names of folders.
type Parts struct {
	Files      table.Files
	ShardBytes int64

	spec     spec.Source
	zone     *time.Location
	encoding encoding.Encoding
}

// New checks the settings that say how files are read. It does not look at the files.
func New(files table.Files, src spec.Source) (*Parts, error) {
	switch src.Format {
	case "", spec.Parquet, spec.CSV, spec.TSV, spec.JSONL, spec.Avro, spec.XLSX:
	default:
		return nil, fault.Config.Errorf("`format:` %q is not one of parquet, avro, xlsx, csv, tsv and jsonl", src.Format)
	}
	if utf8.RuneCountInString(src.Separator) > 1 || strings.ContainsAny(src.Separator, "\"\r\n\x00\ufffd") {
		return nil, fault.Config.Errorf("`separator:` %q must be one character, and not a quote or a line break", src.Separator)
	}
	p := &Parts{Files: files, ShardBytes: DefaultShardBytes, spec: src}
	var err error
	if p.zone, err = LoadZone(src.Zone); err != nil {
		return nil, err
	}
	if src.Encoding != "" {
		if p.encoding, err = htmlindex.Get(src.Encoding); err != nil {
			return nil, fault.Config.Errorf("`encoding:` %q is not known; try a name such as windows-1252, gb18030 or utf-16le", src.Encoding)
		}
		if p.encoding == unicode.UTF8 {
			p.encoding = nil
		}
	}
	return p, nil
}

// LoadZone refuses the host's own zone, which differs between workers.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fault.Config.Errorf("`zone:` %q is not an IANA zone such as Europe/Berlin", name)
	}
	return zone, nil
}

// Digest implements source.Source.
func (p *Parts) Digest(ctx context.Context, in source.Input, progress source.Progress) (string, error) {
	hash, buffer := xxh3.New(), make([]byte, 256<<10)
	add := func(file *table.File) error {
		// The size keeps apart inputs that have the same bytes in different parts.
		_, _ = hash.Write(binary.LittleEndian.AppendUint64(nil, uint64(file.Size)))
		for offset := int64(0); offset < file.Size; offset += int64(len(buffer)) {
			n, err := file.ReadAt(buffer[:min(int64(len(buffer)), file.Size-offset)], offset)
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return err
			}
			_, _ = hash.Write(buffer[:n])
		}
		return nil
	}
	for _, part := range in.Parts {
		if err := p.Files.Visit(ctx, part, progress, add); err != nil {
			return "", err
		}
	}
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:]), nil
}

// Plan implements source.Source. With no key wanted, it tells what columns the input has.
func (p *Parts) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	told, err := p.formatByContent(ctx, in, progress)
	if err != nil {
		return source.Plan{}, err
	}
	f, err := p.choose(in, told)
	if err != nil {
		return source.Plan{}, err
	}
	plan, err := p.planWithFolders(ctx, f, in, want, progress)
	plan.Format = string(told)
	return plan, err
}

// Opener implements source.Source. The strings of its values share the memory of
// a page or block, so clone those that are to be kept for long.
func (p *Parts) Opener(plan source.Plan) (source.Opener, error) {
	f, err := p.choose(plan.Input, spec.Format(plan.Format))
	if err != nil {
		return nil, err
	}
	return p.openerWithFolders(f, plan)
}
