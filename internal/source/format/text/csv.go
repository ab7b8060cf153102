package text

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"feeder/internal/record"
	"feeder/internal/source/format/table"
)

// hiveNull is how Hive, MySQL and PostgreSQL write null in delimited text.
const hiveNull = `\N`

// closeLook is how many records are always cut into fields, to see which columns have whole numbers.
const closeLook = 1000

// csvSurvey learns the columns and types of CSV parts.
type csvSurvey struct {
	format  *Format
	columns table.Columns
	// settled has each column's type, or Unknown if that has to be inferred.
	settled []record.Type
	// watched are the columns that are inferred, or are numbers whose mark is not stated.
	watched  []int
	numerals []numerals
	words    []nullWords
	keys     keyColumns
	signs    signs
	// wordColumns are those of the part at hand.
	wordColumns []wordColumn
	// pointShown says that some column has a cell such as 0.5.
	pointShown bool

	layouts  []layout
	current  layout
	unnamed  []int
	splitter *splitter
	tail     tail
	// totals is where the line of the part's row of totals goes.
	totals *int64
}

func (s *csvSurvey) begin(l *lines, part *partDetail) error {
	want := s.columns.Want
	found, err := s.format.readHeader(l, want, knownNames(want, s.columns.Names))
	if err != nil {
		return err
	}
	s.unnamed, s.tail, s.totals = nil, tail{}, &part.Totals
	for i, name := range found.Header {
		if name == "" && len(want.Select) == 0 {
			s.unnamed = append(s.unnamed, i)
		}
	}
	if found.Fields, err = s.columns.MatchHeader(fmt.Sprintf("%s line %d: the header", l.name, max(l.number, 1)), found.Header); err != nil {
		return err
	}
	s.chooseWatched()
	s.wordColumns = make([]wordColumn, len(found.Fields))
	s.current, s.splitter = found, newSplitter(l, found)
	if part.Layout = slices.IndexFunc(s.layouts, found.equal); part.Layout < 0 {
		part.Layout, s.layouts = len(s.layouts), append(s.layouts, found)
	}
	return nil
}

// chooseWatched takes in the columns that no earlier part had.
func (s *csvSurvey) chooseWatched() {
	want := s.columns.Want
	for i := len(s.numerals); i < len(s.columns.Names); i++ {
		name := s.columns.Names[i]
		s.numerals, s.words = append(s.numerals, numerals{}), append(s.words, nullWords{})
		settled := table.Settled(want, name)
		s.settled = append(s.settled, settled)
		s.keys.watch(want, name, i)
		if settled == record.Unknown || settled.IsNumber() && s.format.Decimal == "" {
			s.watched = append(s.watched, i)
		}
	}
}

// pointed reports whether a cell with no comma in it is sure to have a decimal point.
func (s *csvSurvey) pointed() bool {
	return s.format.Decimal == "." || s.format.Decimal == "" && (s.current.Separator == "," || s.current.Separator == hiveSeparator)
}

func (s *csvSurvey) next() error {
	pointed := s.pointed()
	counting := len(s.unnamed) == 0 && (len(s.watched) == 0 || pointed && !slices.Contains(s.settled, record.Unknown))
	s.splitter.skimPoints = len(s.watched) == 0 || s.pointShown
	lookClosely := s.tail.count < closeLook && (!s.splitter.skimPoints || s.watchesQuotes())
	s.splitter.skim = counting && s.signs.open.text == "" && !s.current.quotedHeader && !lookClosely
	if err := s.splitter.next(); err != nil {
		if errors.Is(err, io.EOF) {
			keys := s.current.Fields[:len(s.columns.Want.Key)]
			*s.totals = s.tail.totals(s.current, len(keys) == 0 || slices.Contains(keys, 0))
			s.signs.needless = cmp.Or(s.signs.needless, s.needlessQuotes())
		}
		if s.splitter.runaway {
			return s.splitter.explainRunaway(err)
		}
		return err
	}
	s.tail.add(s.splitter.line, s.splitter.raw)
	s.signs.records++
	if len(s.splitter.fields) == 0 && s.splitter.flaw == "" {
		s.addKeys()
		return nil
	}
	marked := s.splitter.lines.marked || s.splitter.cutBy != inPlace || s.signs.open.text != ""
	if marked {
		s.signs.add(s.splitter)
	}
	if s.current.flaw(s.splitter) != "" {
		return nil
	}
	if marked {
		s.noteSQLNulls()
	}
	if s.current.quotedHeader {
		s.noteBareNulls()
	}
	if (s.splitter.cutBy != inPlace || s.tail.count <= closeLook) && s.watchesQuotes() {
		s.noteWords()
	}
	return s.addCells(pointed)
}

// addKeys reports whether the record has all its keys. It may have been skimmed.
func (s *csvSurvey) addKeys() (complete bool) {
	complete = true
	for k := range s.keys {
		key := &s.keys[k]
		field := s.current.field(key.column)
		if field == table.Absent {
			continue
		}
		text := s.splitter.field(field)
		switch skimmed := len(s.splitter.fields) == 0; {
		case text == "" || !skimmed && s.splitter.isNull(field) || skimmed && slices.Contains(s.format.Nulls, text):
			complete = complete && key.column >= len(s.columns.Want.Key)
		case text[0]-'0' > 9 && MayMeanNull(text):
			s.words[key.column].see(s.splitter, field)
		case text[0]-'0' <= 9 || key.others > 1 || !totalLabel.MatchString(text):
			key.add(text)
		}
	}
	return complete
}

func (s *csvSurvey) addCells(pointed bool) error {
	fields := s.splitter.fields
	for _, i := range s.unnamed {
		// pandas writes its index first, and with no name.
		if text := fields[i]; text != "" && (i > 0 || digitRun(text) < len(text)) {
			return s.splitter.lines.errorf(s.splitter.line, "column %d has a value but no name in the header; "+
				"name it, or leave it out with `select:`", i+1)
		}
	}
	if !s.addKeys() {
		return nil // it will be set aside, and may be a row of units
	}
	for _, i := range s.watched {
		field, inferred := s.current.field(i), s.settled[i] == record.Unknown
		if field == table.Absent || s.splitter.isNull(field) {
			continue
		}
		switch text := table.Narrow(fields[field]); {
		case inferred && text[0]-'0' > 9 && MayMeanNull(text):
			s.words[i].see(s.splitter, field)
		default:
			s.numerals[i].add(s.format.Dates.ISO(text), inferred, pointed, s.splitter)
			s.words[i].seeOther(text, !s.numerals[i].underPoint.HasText())
			s.pointShown = s.pointShown || s.numerals[i].points > 0 && s.settled[i].IsNumber()
		}
	}
	return nil
}

func (s *csvSurvey) finish(_ string, d *detail) (record.Schema, error) {
	if s.layouts == nil {
		return table.EmptySchema(s.columns.Want), nil
	}
	if err := s.columns.Finish(); err != nil {
		return nil, err
	}
	if err := s.signs.doubt(s.current); err != nil {
		return nil, err
	}
	if err := s.doubtNulls(); err != nil {
		return nil, err
	}
	for i, w := range s.words {
		if len(w.seen) > 0 && s.settled[i] == record.Unknown {
			s.numerals[i].addWord()
		}
	}
	d.Layouts = s.layouts
	for _, key := range s.keys {
		d.addKey(key.column, &key.keyForms)
	}
	numbers := slices.DeleteFunc(slices.Clone(s.watched), func(i int) bool { return !s.numerals[i].couldBeNumbers(s.settled[i]) })
	var marks []mark
	for _, i := range numbers {
		if shown := s.numerals[i].shown(); shown != "" && !slices.Contains(marks, shown) {
			marks = append(marks, shown)
		}
	}
	var agreed mark
	if len(marks) == 1 {
		agreed = marks[0]
	}
	separator := s.layouts[0].Separator
	if slices.ContainsFunc(s.layouts, func(l layout) bool { return l.Separator != separator }) {
		separator = ""
	}
	schema := make(record.Schema, len(s.columns.Names))
	for i, name := range s.columns.Names {
		schema[i] = record.Column{Name: name, Type: s.settled[i]}
		m := mark(s.format.Decimal)
		if m == "" && slices.Contains(numbers, i) {
			var err error
			if m, err = s.numerals[i].settle(schema[i], separator, agreed); err != nil {
				return nil, err
			}
		}
		if schema[i].Type = cmp.Or(s.settled[i], s.numerals[i].typeUnder(m)); m == comma && schema[i].Type.IsNumber() {
			d.Commas = append(d.Commas, i)
		}
	}
	return schema, nil
}

// field returns the index in the header of the schema's ith column, or table.Absent.
func (l *layout) field(i int) int {
	if i >= len(l.Fields) {
		return table.Absent
	}
	return l.Fields[i]
}

// flaw says why the splitter's record does not fit the header, if it does not.
func (l *layout) flaw(s *splitter) string {
	switch {
	case s.flaw != "":
		return s.flaw
	case len(s.fields) != len(l.Header):
		return fmt.Sprintf("the header has %d fields and this record has %d", len(l.Header), len(s.fields))
	case l.repeatsHeader(s.fields):
		return "this record repeats the header"
	}
	return ""
}
