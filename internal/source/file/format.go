package file

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/format/avro"
	"feeder/internal/source/format/parquet"
	"feeder/internal/source/format/text"
	"feeder/internal/source/format/xlsx"
	"feeder/internal/spec"
)

type format interface {
	Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error)
	Opener(plan source.Plan) (source.Opener, error)
}

var formatByExtension = map[string]spec.Format{
	".parquet": spec.Parquet, ".parq": spec.Parquet, ".pq": spec.Parquet,
	".avro": spec.Avro, ".xlsx": spec.XLSX, ".xlsm": spec.XLSX,
	".csv": spec.CSV, ".txt": spec.CSV,
	".tsv": spec.TSV, ".tab": spec.TSV,
	".jsonl": spec.JSONL, ".ndjson": spec.JSONL, ".json": spec.JSONL,
}

// format takes what the files' content has told, if anything.
func (s *Source) format(in source.Input, told spec.Format) (format, error) {
	kind := cmp.Or(told, s.spec.Format)
	if kind == "" {
		var err error
		if kind, err = s.formatByName(in); err != nil {
			return nil, err
		}
	}
	switch kind {
	case spec.Parquet:
		return s.withRealKeys(&parquet.Format{Files: s.files, Zone: s.zone}), nil
	case spec.Avro:
		return s.withRealKeys(&avro.Format{Files: s.files, Zone: s.zone, ShardBytes: s.shardBytes}), nil
	case spec.XLSX:
		return s.withRealKeys(&xlsx.Format{
			Files: s.files, Sheet: s.spec.Sheet, Header: s.spec.Header, Nulls: s.spec.Nulls, Dates: s.spec.Dates, Zone: s.zone,
		}), nil
	default:
		return s.textFormat(kind), nil
	}
}

func (s *Source) textFormat(kind spec.Format) format {
	return &text.Format{
		Files: s.files, Kind: kind, Separator: s.spec.Separator, Header: s.spec.Header, Decimal: s.spec.Decimal, Dates: s.spec.Dates,
		Dialect: s.spec.Dialect, Encoding: s.encoding, Zone: s.zone, ShardBytes: s.shardBytes,
	}
}

// hivePart is how Hive names a table's files, whatever their format.
var hivePart = regexp.MustCompile(`^\d{6}_\d+(_copy_\d+)?$`)

func (s *Source) formatOf(path string) spec.Format {
	_, name := text.Compression(path)
	if ext := filepath.Ext(name); ext != "" || s.spec.Separator == "" && s.spec.Header.Names == nil && !hivePart.MatchString(filepath.Base(name)) {
		return formatByExtension[strings.ToLower(ext)]
	}
	return spec.CSV
}

// formatByName returns "" for an input without data, which every format reads alike.
func (s *Source) formatByName(in source.Input) (spec.Format, error) {
	var kind spec.Format
	var known, stray string
	for _, part := range in.Parts {
		if part.Size == 0 {
			continue
		}
		switch found := s.formatOf(part.Path); {
		case found != "" && kind == "":
			kind, known = found, s.files.Name(part.Path)
		case (found == "" || found != kind) && stray == "":
			stray = s.files.Name(part.Path)
		}
	}
	switch {
	case stray == "":
		return kind, nil
	case kind == "":
		return "", fault.Config.Errorf("%s: its name does not tell its format, and it is not Parquet, Avro or .xlsx; if it is text, plain or compressed with gzip or zstd, set `format:` to csv, tsv or jsonl", stray)
	}
	return "", strayError(stray, kind, known)
}

func strayError(stray string, kind spec.Format, known string) error {
	return fault.BadInput.Errorf("%s is not %s as %s is; move out what is not data, or start its name with _", stray, kind, known)
}
