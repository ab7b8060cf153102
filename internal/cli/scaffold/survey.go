package scaffold

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/cli/preview"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source/format/parquet"
	"feeder/internal/source/format/text"
)

// These bound how far into nested objects a proposal reaches.
const maxPathDepth, maxNestedColumns = 4, 200

// maxMends is how often the data is read again under further settings.
const maxMends = 6

var numberAsName = regexp.MustCompile(`^-?\d+([.,]\d+)?$`)

// A survey finds the settings under which data can be read, and a sample of it.
type survey struct {
	Request
	// source has the entries of the pipeline's `source:`.
	source   []string
	selected []string
	sample   *preview.Preview
	notes    []string
}

func (s *survey) run(ctx context.Context) error {
	path := s.Path
	if relative, err := filepath.Rel(s.Dir, path); err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	s.source = []string{"file: " + scalar(path)}
	for _, setting := range s.Settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return fault.Config.Errorf("--set takes a key of the source and its value, as in encoding=gb18030")
		}
		if !strings.HasPrefix(value, "[") {
			value = scalar(value)
		}
		s.source = append(s.source, scalar(key)+": "+value)
	}
	err := s.read(ctx)
	for tries := 0; tries < maxMends && s.mend(err); tries++ {
		err = s.read(ctx)
	}
	if err != nil {
		if strings.Contains(err.Error(), "`") {
			err = fmt.Errorf("%w (feeder init takes a source's settings as in: --set encoding=gb18030)", err)
		}
		return err
	}
	if i := slices.IndexFunc(s.sample.Columns, func(c record.Column) bool { return numberAsName.MatchString(c.Name) }); i >= 0 {
		s.notes = append(s.notes, "a column is named "+s.sample.Columns[i].Name+
			": if the first line is a record, name the columns with `header: [id, age]`")
	}
	if paths := s.paths(); paths != nil {
		// In CSV an object is only text, and has no paths.
		flat := *s
		flat.selected = paths
		if flat.read(ctx) == nil {
			*s = flat
		}
	}
	return nil
}

// mend takes the settings that an error calls for, and reports whether there were any.
func (s *survey) mend(err error) bool {
	if headerless, ok := errors.AsType[*text.HeaderlessError](err); ok {
		names := make([]string, headerless.Columns)
		for i := range names {
			names[i] = fmt.Sprint("column_", i+1)
		}
		s.set("header: " + list(names))
		s.notes = append(s.notes, "the data has no header, so its columns are numbered: name them in the config")
		return true
	}
	if misread, ok := errors.AsType[*text.SettingError](err); ok && !slices.ContainsFunc(misread.Settings, s.overrules) {
		for _, setting := range misread.Settings {
			s.set(setting)
		}
		s.notes = append(s.notes, "the data seems to need "+strings.Join(misread.Settings, " and ")+": check that in the config")
		return true
	}
	if nested, ok := errors.AsType[*parquet.UnreadableError](err); ok && len(nested.Readable) > 0 && s.selected == nil {
		s.selected, s.notes = nested.Readable, append(s.notes, "columns that cannot be read are left out, such as "+nested.Column)
		return true
	}
	return false
}

// overrules reports whether the user gave that setting another value.
func (s *survey) overrules(setting string) bool {
	key, value, _ := strings.Cut(setting, ": ")
	return slices.ContainsFunc(s.Settings, func(given string) bool { return strings.HasPrefix(given, key+"=") && given != key+"="+value })
}

// set adds an entry to the source, in place of any with its key.
func (s *survey) set(entry string) {
	key, _, _ := strings.Cut(entry, ": ")
	s.source = slices.DeleteFunc(s.source, func(other string) bool { return strings.HasPrefix(other, key+": ") })
	s.source = append(s.source, entry)
}

func (s *survey) read(ctx context.Context) error {
	const name = "data"
	document := "connections: {temporal: local, redis: local}\npipelines:\n  " +
		name + ": {kind: features, key: id, source: " + s.sourceYAML() + "}"
	cfg, err := config.Parse(filepath.Join(s.Dir, "feeder.yaml"), []byte(document), nil)
	if problems, ok := errors.AsType[config.Problems](err); ok {
		return fault.Config.Errorf("%s", strings.TrimPrefix(problems[0].Message, "pipelines."+name+"."))
	} else if err != nil {
		return err
	}
	p, err := cfg.Pipeline(name)
	if err != nil {
		return err
	}
	p.Key, p.Select = nil, s.selected
	if s.sample, err = preview.Of(ctx, s.Config, p, nil, 1); err == nil && len(s.sample.Columns) > 0 {
		s.sample, err = preview.Of(ctx, s.Config, p, nil, maxSampleCells/len(s.sample.Columns))
	}
	return err
}

func (s *survey) sourceYAML() string { return "{" + strings.Join(s.source, ", ") + "}" }

// texts returns a string column's sampled values.
func (s *survey) texts(column int) (texts []string) {
	for _, row := range s.sample.Values {
		if v := row[column]; v.Type() == record.String && v.Text() != "" {
			texts = append(texts, v.Text())
		}
	}
	return texts
}

// paths returns the columns, with each that holds objects replaced by the paths in them, or nil if none does.
func (s *survey) paths() (all []string) {
	seen, nested := map[string]bool{}, false
	var add func(path string, value gjson.Result, depth int)
	add = func(path string, value gjson.Result, depth int) {
		if value.IsObject() && depth < maxPathDepth {
			for key, inner := range value.ForEach {
				add(path+"."+key.Str, inner, depth+1)
			}
		} else if !seen[path] && value.Type != gjson.Null {
			seen[path], all = true, append(all, path)
		}
	}
	for i, c := range s.sample.Columns {
		texts, before := s.texts(i), len(all)
		if !slices.ContainsFunc(texts, func(text string) bool { return text[0] != '{' || !gjson.Valid(text) }) {
			for _, text := range texts {
				add(c.Name, gjson.Parse(text), 1)
			}
		}
		// With very many fields it is a map, and no record.
		if found := len(all) - before; found == 0 || found > maxNestedColumns {
			all = append(all[:before], c.Name)
		} else {
			nested = true
		}
	}
	if !nested {
		return nil
	}
	return all
}

// columns returns the sample's, with a list type for text that is plainly lists.
func (s *survey) columns() record.Schema {
	columns := slices.Clone(s.sample.Columns)
	for i := range columns {
		texts, bracketed, barred := s.texts(i), 0, 0
		for _, text := range texts {
			if strings.ContainsAny(text[:1], "[{") || strings.HasPrefix(text, "array(") {
				bracketed++
			} else if strings.Contains(text, "|") && !strings.Contains(text, " | ") {
				barred++
			}
		}
		if len(texts) == 0 || bracketed < len(texts) && 4*barred <= len(texts) {
			continue
		}
		for _, elem := range []record.Type{record.Int64, record.Float, record.String} {
			if !slices.ContainsFunc(texts, func(text string) bool { return !fitsList(text, elem) }) {
				columns[i].Type = record.ListOf(elem)
				break
			}
		}
	}
	return columns
}

func fitsList(text string, elem record.Type) bool {
	_, err := record.Parse(text, record.ListOf(elem), nil)
	return err == nil && (!elem.IsNumber() || !record.ListSpelledAsID(text)) && (elem != record.Int64 || !strings.Contains(text, "."))
}
