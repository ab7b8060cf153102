package format

import (
	"path/filepath"
	"slices"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/source/format/text"
)

// duckDBNull names the folder of null in the older releases of DuckDB.
const duckDBNull = "NULL"

// doubtFolderNulls fails if one of the columns has a folder whose name probably means null.
func (p *Parts) doubtFolderNulls(in source.Input, want source.Want, columns []string) error {
	stated := p.spec.Nulls
	if stated != nil && len(stated) == 0 {
		return nil
	}
	for _, name := range columns {
		if want.Declared[name] == record.String && stated != nil {
			continue
		}
		var others record.Guess
		var words []string
		var place string
		for _, part := range in.Parts {
			dir := filepath.Dir(part.Path)
			value := p.folderValues(dir)[name]
			if !text.MayMeanNull(value) {
				others.Add(value)
			} else if !slices.Contains(words, value) {
				words = append(words, value)
				if place == "" {
					place = p.Files.Name(dir)
				}
			}
		}
		kind := table.Settled(want, name)
		if kind == record.Unknown {
			kind = others.Type()
		}
		if slices.Contains(words, duckDBNull) || words != nil && kind != record.String && kind != record.Unknown {
			return text.NullsError(place, name, words, stated)
		}
	}
	return nil
}
