package text

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/file/table"
)

// hiveNull is how Hive, MySQL and PostgreSQL write null in delimited text.
const hiveNull = `\N`

// wholeFloat is how pandas writes every integer of a column that has a blank. From 2^53 on it has lost digits.
var wholeFloat = regexp.MustCompile(`^-?(0|[1-9]\d{0,14})\.0$`)

// csvSurvey learns the columns and types of CSV parts.
type csvSurvey struct {
	format  *Format
	columns table.Columns
	guesses []record.Guess
	// open are the columns whose type has to be inferred.
	open   []int
	points []points
	// floatKeys are the key columns whose every value so far is a whole number with .0 after it.
	floatKeys []int

	layouts  []layout
	current  layout
	unnamed  []int
	splitter *splitter
}

func (s *csvSurvey) begin(l *lines) (int, error) {
	want := s.columns.Want
	found, err := s.format.readHeader(l, want)
	if err != nil {
		return 0, err
	}
	var names []string
	var fields []int
	s.unnamed = nil
	for i, name := range found.Header {
		if name != "" {
			names, fields = append(names, name), append(fields, i)
		} else if len(want.Select) == 0 {
			s.unnamed = append(s.unnamed, i)
		}
	}
	if found.Fields, err = s.columns.Match(fmt.Sprintf("%s line %d: the header", l.name, l.number), names); err != nil {
		return 0, err
	}
	for i, index := range found.Fields {
		found.Fields[i] = fields[index]
	}
	if s.layouts == nil {
		s.guesses, s.points = make([]record.Guess, len(s.columns.Names)), make([]points, len(s.columns.Names))
		for i, name := range s.columns.Names {
			if slices.Contains(want.Key, name) {
				s.floatKeys = append(s.floatKeys, i)
			}
			if table.Settled(want, name) == record.Unknown {
				s.open = append(s.open, i)
			}
		}
	}
	s.current, s.splitter = found, newSplitter(l, found.Separator, len(found.Header))
	if i := slices.IndexFunc(s.layouts, found.equal); i >= 0 {
		return i, nil
	}
	s.layouts = append(s.layouts, found)
	return len(s.layouts) - 1, nil
}

func (s *csvSurvey) next() error {
	s.splitter.skim = len(s.open)+len(s.unnamed)+len(s.floatKeys) == 0
	if err := s.splitter.next(); err != nil {
		return err
	}
	if s.splitter.skim || s.current.flaw(s.splitter) != "" {
		return nil
	}
	fields := s.splitter.fields
	for _, i := range s.unnamed {
		if fields[i] != "" {
			return s.splitter.lines.errorf(s.splitter.line,
				"column %d has a value but no name in the header; name it, or leave it out with `select:` (pandas writes its index so unless given index=False)", i+1)
		}
	}
	s.floatKeys = slices.DeleteFunc(s.floatKeys, func(i int) bool {
		text := fields[s.current.Fields[i]]
		return text != "" && text != hiveNull && !wholeFloat.MatchString(text)
	})
	grouping := s.current.mayGroupByPoint()
	for _, i := range s.open {
		text := fields[s.current.Fields[i]]
		if text == "" || text == hiveNull {
			continue
		}
		s.guesses[i].Add(text)
		if grouping && !s.points[i].decimal {
			s.points[i].add(text, s.splitter)
		}
	}
	return nil
}

func (s *csvSurvey) finish(string) (record.Schema, []layout, error) {
	if s.layouts == nil {
		return table.EmptySchema(s.columns.Want), nil, nil
	}
	schema := make(record.Schema, len(s.columns.Names))
	for i, name := range s.columns.Names {
		schema[i] = column(s.columns.Want, name, &s.guesses[i])
		if p := s.points[i]; schema[i].Type == record.Float && p.ambiguous() {
			return nil, nil, fault.Config.Errorf("%s: %s %q may have a decimal point or a thousands separator; declare the column as float under `columns:`, or export it without separators", p.place, name, p.example)
		}
	}
	for i := range s.layouts {
		s.layouts[i].FloatKeys = s.floatKeys
	}
	return schema, s.layouts, nil
}

// flaw says why the splitter's record does not fit the header, if it does not.
func (l layout) flaw(s *splitter) string {
	switch {
	case s.misquoted:
		return `a quote is out of place; a quote within a field is written "" and the field is quoted`
	case len(s.fields) != len(l.Header):
		return fmt.Sprintf("the header has %d fields and this record has %d", len(l.Header), len(s.fields))
	case l.repeatsHeader(s.fields):
		return "this record repeats the header"
	}
	return ""
}

type csvDecoder struct {
	layout   layout
	splitter *splitter
	columns  []target
	zone     *time.Location
}

func (d *csvDecoder) next(values []record.Value, reject *source.Reject) (int64, string, error) {
	s := d.splitter
	if err := s.next(); err != nil {
		return 0, "", err
	}
	if reject.Reason = d.layout.flaw(s); reject.Reason != "" {
		// With a field too many or too few, any field may be a piece of another.
		clear(values)
		return s.line, s.raw, nil
	}
	grouping := d.layout.mayGroupByPoint()
	for i := range d.columns {
		column, text := &d.columns[i], s.fields[d.layout.Fields[i]]
		if text == "" || text == hiveNull {
			values[i] = record.Value{}
			continue
		}
		if slices.Contains(d.layout.FloatKeys, i) {
			text = strings.TrimSuffix(text, ".0")
		}
		v, err := record.Parse(text, column.Type, d.zone)
		if err == nil && column.guarded {
			err = column.keepsSpelling(text)
		}
		if err == nil && column.Type == record.Int64 && grouping && groupedByPoint(text) {
			err = fmt.Errorf("%q may have a decimal point or a thousands separator", text)
		}
		if err != nil {
			column.blame(reject, err)
			break
		}
		values[i] = v
	}
	return s.line, s.raw, nil
}
