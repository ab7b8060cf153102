package format

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/format/magic"
	"feeder/internal/spec"
)

var formatByKind = map[magic.Kind]spec.Format{magic.Parquet: spec.Parquet, magic.Avro: spec.Avro, magic.Zip: spec.XLSX}

// formatByContent returns the format that the input's first bytes tell, or "" for text. It looks at one part
// for each ending that the names have. The format's reader then finds any other part that does not fit.
func (p *Parts) formatByContent(ctx context.Context, in source.Input, progress source.Progress) (spec.Format, error) {
	var told spec.Format
	var first string
	endings := map[string]bool{}
	for _, part := range in.Parts {
		ending := strings.TrimRight(filepath.Ext(part.Path), "0123456789")
		if part.Size == 0 || endings[ending] {
			continue
		}
		endings[ending] = true
		found, err := p.sniff(ctx, part, progress)
		switch name := p.Files.Name(part.Path); {
		case err != nil:
			return "", err
		case first == "":
			told, first = found, name
		case found != told && told == "":
			return "", strayError(first, found, name)
		case found != told:
			return "", strayError(name, told, first)
		}
	}
	return told, nil
}

// sniff returns the format that a part's first bytes tell, if any. It refuses a kind of file that the source cannot read.
func (p *Parts) sniff(ctx context.Context, part source.Part, progress source.Progress) (spec.Format, error) {
	file, err := p.Files.Open(ctx, part, progress)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head := make([]byte, min(part.Size, magic.HeadBytes))
	if n, err := file.ReadAt(head, 0); n < len(head) {
		return "", file.Explain(ctx, err)
	}
	kind := magic.Of(file.Name, head)
	found, stated := formatByKind[kind], p.spec.Format
	switch {
	case kind.Instead != "":
		return "", fault.BadInput.Errorf("%s %s", file.Name, kind.Refusal())
	case found != "" && stated != "" && found != stated:
		return "", fault.Config.Errorf("%s is %s, but `format:` says %s; remove that setting", file.Name, kind.Name, stated)
	case kind == magic.Gzip || kind == magic.Zstd:
		return "", p.refuseWrapped(file.Name, kind)
	}
	return found, nil
}

// refuseWrapped fails for a compressed file that is meant to be of a format that must be read in place.
func (p *Parts) refuseWrapped(name string, codec magic.Kind) error {
	meant := cmp.Or(p.spec.Format, p.formatOf(name))
	if meant != spec.Parquet && meant != spec.Avro && meant != spec.XLSX {
		return nil
	}
	return fault.BadInput.Errorf("%s is %s as a whole, which only text may be; "+
		"decompress it if it holds %s, and otherwise set `format:` to csv, tsv or jsonl", name, codec.Name, meant)
}
