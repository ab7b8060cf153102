package ruleinput

import (
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

// fields reads one record through a mapping, and keeps its first flaw.
type fields struct {
	*Decoder
	members []member
	flaw    *flaw
}

type member struct {
	name  string
	value gjson.Result
}

func newFields(d *Decoder, item gjson.Result) *fields {
	return &fields{Decoder: d, members: membersOf(item)}
}

func membersOf(object gjson.Result) []member {
	members := make([]member, 0, 8)
	for key, value := range object.ForEach {
		members = append(members, member{key.String(), value})
	}
	return members
}

// lenient returns a reader whose flaws do not count.
func (f *fields) lenient() *fields { return &fields{Decoder: f.Decoder, members: f.members} }

func (f *fields) fail(field, problem string) {
	if f.flaw == nil {
		f.flaw = &flaw{field, problem}
	}
}

// lookup follows a dotted path, in which no other character is special. A key that itself holds the dots wins.
func lookup(members []member, path string) gjson.Result {
	var nested gjson.Result
	for _, m := range members {
		if m.name == path && m.value.Type != gjson.Null {
			return m.value
		}
		if rest, ok := strings.CutPrefix(path, m.name); ok && strings.HasPrefix(rest, ".") && nested.Type == gjson.Null {
			if parent := unquoted(m.value); parent.Type == gjson.JSON {
				nested = lookup(membersOf(parent), rest[1:])
			}
		}
	}
	return nested
}

// unquoted opens an object or array that is held as text, as a JSON column's is.
func unquoted(value gjson.Result) gjson.Result {
	if text := value.Str; (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && gjson.Valid(text) {
		return gjson.Parse(text)
	}
	return value
}

// text returns a field's mapped value without the space around it, or nothing if it is blank.
func (f *fields) text(field string) string {
	value := unquoted(lookup(f.members, f.mapping.Path(field)))
	if value.Type == gjson.JSON {
		f.fail(field, "is an array or an object, where one value was expected")
		return ""
	}
	parsed, err := record.ParseJSON(value, record.String, nil)
	if err != nil {
		f.fail(field, err.Error())
	}
	text := strings.TrimSpace(parsed.Text())
	if value.Type == gjson.Number {
		if ours, ok := f.mapping.Values[field][text]; ok {
			return ours
		}
		if whole, fraction, _ := strings.Cut(text, "."); strings.Trim(fraction, "0") == "" {
			text = whole
		}
	}
	// The text may be part of a whole page, which a rule must not keep in memory.
	return strings.Clone(translate(f.mapping.Values[field], text))
}

// translate disregards case where that leaves one meaning. A blank value is mapped as "" or null.
func translate(values map[string]string, text string) string {
	if ours, ok := values[text]; ok {
		return ours
	}
	meaning, found := text, false
	for theirs, ours := range values {
		if strings.EqualFold(theirs, text) || text == "" && theirs == "null" {
			if found && ours != meaning {
				return text
			}
			meaning, found = ours, true
		}
	}
	return meaning
}

func (f *fields) value(field string, to record.Type) record.Value {
	return f.parse(field, f.text(field), to)
}

func (f *fields) parse(field, text string, to record.Type) record.Value {
	v, err := record.Parse(text, to, f.zone)
	if err != nil && strings.ContainsAny(text, "eE") && to != record.Float {
		// Some encoders write every large number as 1.7e9.
		if number, notNumber := record.Parse(text, record.Float, nil); notNumber == nil {
			v, err = record.Convert(number, to, f.zone)
		}
	}
	if err == nil {
		return v
	}
	if f.mapping.Values[field] != nil || to == record.Bool {
		f.fail(field, err.Error()+"; say what it means under `values."+field+"`")
	}
	f.fail(field, err.Error())
	return record.Value{}
}
