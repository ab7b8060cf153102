package format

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

// A decoder reads one format.
type decoder interface {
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

// choose takes what the files' content has told, if anything.
func (p *Parts) choose(in source.Input, told spec.Format) (decoder, error) {
	kind := cmp.Or(told, p.spec.Format)
	if kind == "" {
		var err error
		if kind, err = p.formatByName(in); err != nil {
			return nil, err
		}
	}
	switch kind {
	case spec.Parquet:
		return p.withRealKeys(&parquet.Format{Files: p.Files, Zone: p.zone}), nil
	case spec.Avro:
		return p.withRealKeys(&avro.Format{Files: p.Files, Zone: p.zone, ShardBytes: p.ShardBytes}), nil
	case spec.XLSX:
		return p.withRealKeys(&xlsx.Format{
			Files: p.Files, Sheet: p.spec.Sheet, Header: p.spec.Header, Nulls: p.spec.Nulls, Dates: p.spec.Dates, Zone: p.zone,
		}), nil
	default:
		return &text.Format{
			Files: p.Files, Kind: kind, Separator: p.spec.Separator, Header: p.spec.Header, Decimal: p.spec.Decimal, Dates: p.spec.Dates,
			Dialect: p.spec.Dialect, Encoding: p.encoding, Zone: p.zone, ShardBytes: p.ShardBytes,
		}, nil
	}
}

// hivePart is how Hive names a table's files, whatever their format.
var hivePart = regexp.MustCompile(`^\d{6}_\d+(_copy_\d+)?$`)

func (p *Parts) formatOf(path string) spec.Format {
	_, name := text.Compression(path)
	delimited := p.spec.Separator != "" || p.spec.Header.Names != nil || hivePart.MatchString(filepath.Base(name))
	if ext := filepath.Ext(name); ext != "" || !delimited {
		return formatByExtension[strings.ToLower(ext)]
	}
	return spec.CSV
}

// formatByName returns "" for an input without data, which every format reads alike.
func (p *Parts) formatByName(in source.Input) (spec.Format, error) {
	var kind spec.Format
	var known, stray string
	for _, part := range in.Parts {
		if part.Size == 0 {
			continue
		}
		switch found := p.formatOf(part.Path); {
		case found != "" && kind == "":
			kind, known = found, p.Files.Name(part.Path)
		case (found == "" || found != kind) && stray == "":
			stray = p.Files.Name(part.Path)
		}
	}
	switch {
	case stray == "":
		return kind, nil
	case kind == "":
		return "", fault.Config.Errorf("%s: its name does not tell its format, and it is not Parquet, Avro or .xlsx; "+
			"if it is text, plain or compressed with gzip or zstd, set `format:` to csv, tsv or jsonl", stray)
	}
	return "", strayError(stray, kind, known)
}

func strayError(stray string, kind spec.Format, known string) error {
	return fault.BadInput.Errorf("%s is not %s as %s is; move out what is not data, or start its name with _", stray, kind, known)
}

// realKeys reads the text keys of a format with types of its own as those of a text file are read.
type realKeys struct{ decoder }

func (p *Parts) withRealKeys(f decoder) decoder {
	if p.spec.Verbatim {
		return f
	}
	return realKeys{f}
}

func (f realKeys) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	plan, err := f.decoder.Plan(ctx, in, want, progress)
	plan.TextKeys = text.KeysOf(want, plan.Schema)
	return plan, err
}

func (f realKeys) Opener(plan source.Plan) (source.Opener, error) {
	open, err := f.decoder.Opener(plan)
	return text.WithRealKeys(plan, open), err
}
