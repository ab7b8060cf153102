package text

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
	"feeder/internal/spec"
)

// maxNesting keeps the validator, which recurses, off very deep input.
const maxNesting = 10_000

// jsonSurvey learns the columns and types of JSON Lines parts.
type jsonSurvey struct {
	want    source.Want
	paths   table.Paths
	nulls   []string
	names   names
	guesses []record.Guess
	open    []bool
	// words has, by column, the first of each string that may mean null. They have no say in guesses.
	words [][]sighting
	keys  keyColumns
	// kept holds the only names worth remembering under `select:`, beyond a few for messages.
	kept []string

	lines            *lines
	records, objects int64 // in this part
	anyObject        bool
	firstFlaw        error
	cutLine          int64 // the line last read, if it stops in mid-record
}

func (s *jsonSurvey) begin(l *lines, _ *partDetail) error {
	s.lines, s.records, s.objects, s.cutLine = l, 0, 0, 0
	return nil
}

func (s *jsonSurvey) next() error {
	line, err := nextJSON(s.lines)
	switch {
	case errors.Is(err, io.EOF) && s.cutLine > 0:
		return s.lines.errorf(s.cutLine, "the last record stops before its end, so the file was cut short")
	case errors.Is(err, io.EOF) && s.records > 0 && s.objects == 0:
		return s.firstFlaw
	case err != nil:
		return err
	}
	s.records++
	s.cutLine = 0
	if flaw, cut := jsonFlaw(line); flaw != "" {
		if mended, word, _ := mendNonFinite(line); word != "" {
			if flaw, cut = jsonFlaw(mended); flaw == "" {
				s.objects++ // It will be rejected, but shows that the file is JSON Lines.
				return nil
			}
		}
		if cut {
			s.cutLine = s.lines.number
		}
		if s.records == 1 {
			s.firstFlaw = s.lines.errorf(s.lines.number, "%s; a JSON file is one array of objects, or has one whole object on each line", flaw)
			if cut && (line[0] == '[' || line == "{") {
				return s.firstFlaw
			}
		}
		return nil
	}
	s.objects++
	s.anyObject = true
	return s.observe(line)
}

func (s *jsonSurvey) observe(line string) error {
	i := -1
	for name, value := range s.paths.Fields(gjson.Parse(line)) {
		if i = s.names.find(name, i+1); i < 0 {
			if len(s.names.list) >= table.MaxColumns && !slices.Contains(s.kept, name) {
				if len(s.want.Select) == 0 {
					return table.TooManyColumns(s.lines.name)
				}
				continue
			}
			i = s.names.add(strings.Clone(name))
			s.keys.watch(s.want, name, i)
			s.guesses, s.words = append(s.guesses, record.Guess{}), append(s.words, nil)
			s.open = append(s.open, table.Settled(s.want, name) == record.Unknown &&
				(len(s.want.Select) == 0 || slices.Contains(s.kept, name)))
		}
		if s.open[i] {
			s.guess(i, nullify(value, s.nulls))
		} else if key := s.keys.of(i); key != nil && value.Str != "" {
			key.add(value.Str)
		}
	}
	return nil
}

func (s *jsonSurvey) finish(input string, d *detail) (record.Schema, error) {
	d.Paths = s.paths
	if !s.anyObject {
		return table.EmptySchema(s.want), nil
	}
	chosen, err := table.Choose(s.want, input, s.names.list)
	if err != nil {
		return nil, err
	}
	if err := s.settleWords(chosen); err != nil {
		return nil, err
	}
	schema := make(record.Schema, len(chosen))
	for i, name := range chosen {
		schema[i] = record.Column{Name: name, Type: cmp.Or(table.Settled(s.want, name), s.guesses[s.names.index[name]].Type())}
		if key := s.keys.of(s.names.index[name]); key != nil {
			d.addKey(i, key)
		}
	}
	return schema, nil
}

type jsonDecoder struct {
	lines   *lines
	columns []target
	names   names
	paths   table.Paths
	dates   record.DateOrder
	keys    int
	loose   bool
	dialect spec.Dialect
	zone    *time.Location
	// seenOn holds, for each column, the last line that had it.
	seenOn []int64
}

func (d *jsonDecoder) next(values []record.Value, reject *source.Reject) (int64, string, error) {
	line, err := nextJSON(d.lines)
	if err != nil {
		return 0, "", err
	}
	number := d.lines.number
	clear(values)
	object, word, at := line, "", -1
	if reject.Reason, _ = jsonFlaw(line); reject.Reason != "" {
		if object, word, at = mendNonFinite(line); word == "" {
			return number, line, nil
		}
		if reject.Reason, _ = jsonFlaw(object); reject.Reason != "" {
			return number, line, nil
		}
	}
	i := -1
	for name, value := range d.paths.Fields(gjson.Parse(object)) {
		if value.Index <= at && at < value.Index+len(value.Raw) {
			reject.Column, reject.Reason = strings.Clone(name), name+" has "+word+", which JSON does not allow"
			reject.Unread = append(reject.Unread, reject.Column)
		}
		if i = d.names.find(name, i+1); i < 0 {
			continue
		}
		if d.seenOn[i] == number {
			values[i], err = record.Value{}, errors.New("is given twice")
		} else {
			values[i], err = d.value(i, nullify(value, d.dialect.Nulls))
		}
		// The line is read to its end even so, as the key may come last.
		if err != nil {
			reject.Blame(d.columns[i].Name, err)
		}
		d.seenOn[i] = number
	}
	return number, line, nil
}

func (d *jsonDecoder) value(i int, value gjson.Result) (record.Value, error) {
	column := &d.columns[i]
	switch {
	case i < d.keys && value.Type == gjson.JSON:
		return record.Value{}, errors.New("is an array or an object, which cannot be a key")
	case column.key && value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE"):
		return record.Convert(record.FloatValue(value.Num), record.String, nil)
	case column.key && value.Str != "" && !d.dialect.Verbatim:
		if key, err := realKey(value.Str, column.style); err != nil || key != value.Str {
			return record.StringValue(key), err
		}
	case d.loose && value.Type == gjson.Number:
		value.Raw = table.Whole(value.Raw)
	case column.Type == record.Timestamp && value.Type == gjson.String:
		return record.Parse(d.dates.ISO(value.Str), column.Type, d.zone)
	}
	v, err := record.ParseJSON(value, column.Type, d.zone)
	if err == nil && column.guarded && value.Type != gjson.Number {
		err = column.keepsSpelling(value.String())
	}
	return v, err
}

// nullify makes null of a string that is one of the words.
func nullify(value gjson.Result, words []string) gjson.Result {
	if len(words) > 0 && value.Type == gjson.String && slices.Contains(words, value.Str) {
		return gjson.Result{}
	}
	return value
}

func nextJSON(l *lines) (string, error) {
	for {
		line, err := l.next()
		if err != nil {
			return "", err
		}
		if line = strings.TrimSpace(strings.TrimPrefix(line, utf8BOM)); line == "" {
			continue
		}
		if strings.Contains(line, "}\r{") {
			return "", l.bareCR(l.number)
		}
		return line, nil
	}
}

// jsonFlaw says why a line is not an object, and whether it is only the start of a value.
func jsonFlaw(line string) (flaw string, cut bool) {
	shallow := len(line) <= maxNesting || strings.Count(line, "[")+strings.Count(line, "{") <= maxNesting
	if line[0] == '{' && (shallow && gjson.Valid(line) || !shallow && json.Valid([]byte(line))) {
		return "", false
	}
	var value json.RawMessage
	switch err := json.NewDecoder(strings.NewReader(line)).Decode(&value); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "the JSON stops before its end", true
	case err != nil:
		return "not valid JSON: " + err.Error(), false
	case line[0] == '{':
		return "text follows the JSON object", false
	}
	return "not a JSON object", false
}

// stringOrNonFinite matches strings too, so that the words within them are passed over.
var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// mendNonFinite puts null for each NaN and Infinity, which Python writes into JSON, so that the
// record's key can be read. It returns the first of them, if there is one, and its offset.
func mendNonFinite(line string) (mended, word string, at int) {
	if !strings.Contains(line, "NaN") && !strings.Contains(line, "Infinity") {
		return line, "", -1
	}
	var out strings.Builder
	done := 0
	for _, match := range stringOrNonFinite.FindAllStringIndex(line, -1) {
		if line[match[0]] == '"' {
			continue
		}
		if word == "" {
			word, at = line[match[0]:match[1]], match[0]
		}
		out.WriteString(line[done:match[0]] + "null")
		done = match[1]
	}
	return out.String() + line[done:], word, at
}

// names finds columns by name.
type names struct {
	list  []string
	index map[string]int
}

func (n *names) add(name string) int {
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[name] = len(n.list)
	n.list = append(n.list, name)
	return len(n.list) - 1
}

// find tries the likely index first, as most lines have their keys in one order. It returns -1 for none.
func (n *names) find(name string, likely int) int {
	if likely < len(n.list) && n.list[likely] == name {
		return likely
	}
	if i, ok := n.index[name]; ok {
		return i
	}
	return -1
}
