package message

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

// ErrUnchanged means that a column holds Debezium's placeholder, and so keeps the value that it had.
var ErrUnchanged = errors.New("was left out of the change, as a large value that an update has not touched; " +
	"set REPLICA IDENTITY FULL on the table, and update the row again")

const (
	sendSchemas = "set value.converter.schemas.enable=true on the connector"
	nullInDoubt = "is null, which Debezium also writes for a large array of this type that an update has not touched; "
)

// lacksSchema reports whether the record is Debezium's, and nothing says what its strings stand for.
func (d Decoded) lacksSchema() bool { return d.Image && len(d.row.fields) == 0 }

// Key returns a column's value as a file or a database would spell it in a key, or says why that cannot be told.
func (d Decoded) Key(column string, value gjson.Result) (gjson.Result, error) {
	switch m := d.row.at(column); {
	case Unchanged(value):
		return value, ErrUnchanged
	case value.Type == gjson.Number && m.isDecimal() && strings.Contains(value.Raw, "."):
		return gjson.Parse(strings.TrimSuffix(strings.TrimRight(value.Raw, "0"), ".")), nil
	case value.Type != gjson.String:
		return value, d.checkSourceType(column, m, value, record.String)
	case m.isBase64():
		return d.content(value)
	case d.lacksSchema() && (isPaddedDecimal(value.Str) || isShortDecimal(value.Str) || isEncodedUUID(value.Str)):
		return value, fmt.Errorf("%s may be a decimal or bytes in base64, and the message has no schema to say so; %s", value.Raw, sendSchemas)
	case strings.HasSuffix(value.Str, " ") && !d.isMySQL() && d.lacksSourceType(column, m):
		return value, paddingError(value.Str)
	}
	return value, nil
}

// IsDate reports whether a schema says that a column is a date.
func (d Decoded) IsDate(column string) bool {
	name := d.row.at(column).name
	return name == "date" || strings.HasSuffix(name, ".Date") || strings.HasSuffix(name, ".IsoDate")
}

// Value returns a column's value, ready to be parsed as the given type, which may be Unknown.
func (d Decoded) Value(column string, value gjson.Result, as record.Type) (gjson.Result, error) {
	m := d.row.at(column)
	if err := d.checkSourceType(column, m, value, as); err != nil {
		return value, err
	}
	switch {
	case Unchanged(value):
		return value, ErrUnchanged
	case d.partial && value.Raw == "null" && d.lacksPlaceholder(m, as):
		return value, errors.New(nullInDoubt + "set REPLICA IDENTITY FULL on the table, and update the row again")
	case d.maybePartial && value.Raw == "null" && !d.lacksSchema() && d.lacksPlaceholder(m, as):
		return value, errors.New(nullInDoubt + "set REPLICA IDENTITY FULL on the table, take ExtractNewRecordState off the connector, " +
			"and update the row again")
	case d.lacksSchema():
		return value, checkNoDecimal(value, as)
	case m.hasPaddedItems() && value.IsArray():
		return unpadded(value), nil
	case m.itemsInBase64 && value.IsArray() && d.Image && as != record.Unknown:
		return d.contents(value)
	case value.Type != gjson.String:
	case m.name == enumSet && as != record.String:
		list := []byte{'['}
		for member := range strings.FieldsFuncSeq(value.Str, func(r rune) bool { return r == ',' }) {
			list = append(appendString(list, member), ',')
		}
		return gjson.ParseBytes(finish(list, ']')), nil
	case m.isBase64() && d.Image && as != record.Unknown:
		return d.content(value)
	}
	return value, nil
}

// content returns the UUID or the text that bytes hold, as a database source reads them.
func (d Decoded) content(value gjson.Result) (gjson.Result, error) {
	data, _ := base64.StdEncoding.DecodeString(value.Str)
	text := strings.TrimRight(string(data), "\x00")
	isControl := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	switch {
	case record.IsUUID(data) && !isName(string(data)):
		text = uuid.UUID(data).String()
	case utf8.ValidString(text) && !strings.ContainsFunc(text, isControl):
	case d.Image:
		return value, errors.New("holds bytes that are neither text nor a standard UUID; " +
			"set binary.handling.mode on the connector to hex or base64, as the baseline spells them")
	default:
		return value, nil
	}
	return gjson.ParseBytes(appendString(nil, text)), nil
}

// contents is content for each element of an array.
func (d Decoded) contents(array gjson.Result) (_ gjson.Result, err error) {
	list := []byte{'['}
	for _, element := range array.ForEach {
		if element.Type == gjson.String {
			if element, err = d.content(element); err != nil {
				return array, err
			}
		}
		list = append(append(list, element.Raw...), ',')
	}
	return gjson.ParseBytes(finish(list, ']')), nil
}

// isName is true of much text outside ASCII that passes for a UUID, and of hardly any real one.
func isName(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune(" -_.@:/", r)
	})
}

func isEncodedUUID(text string) bool {
	if !strings.HasSuffix(text, "==") {
		return false
	}
	data, err := base64.StdEncoding.DecodeString(text)
	return err == nil && record.IsUUID(data)
}

// checkNoDecimal refuses a string that is probably a decimal in base64. A column of strings is taken at its word.
func checkNoDecimal(value gjson.Result, as record.Type) error {
	if as.Elem() != record.Unknown && !as.Elem().IsNumber() {
		return nil
	}
	for _, element := range value.ForEach {
		text := element.Str
		if value.IsObject() || !isDecimalBytes(text) {
			continue
		}
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			continue
		}
		const problem = "%q may be a decimal in base64, and the message has no schema to give its scale; %s, or decimal.handling.mode=string%s"
		if as.Elem().IsNumber() {
			return fmt.Errorf(problem, text, sendSchemas, "")
		}
		if isPaddedDecimal(text) || isShortDecimal(text) {
			return fmt.Errorf(problem, text, sendSchemas, "; if it is text, declare that under realtime.columns")
		}
	}
	return nil
}

// isDecimalBytes reports whether text is the base64 of an integer of up to 36 digits, in the fewest bytes.
func isDecimalBytes(text string) bool {
	if text == "" || len(text) > 20 || len(text)%4 != 0 {
		return false
	}
	data, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil || len(data) < 2 {
		return err == nil
	}
	redundant := data[0] == 0 && data[1] < 0x80 || data[0] == 0xff && data[1] >= 0x80
	return !redundant
}

func isPaddedDecimal(text string) bool { return strings.HasSuffix(text, "=") && isDecimalBytes(text) }

// isShortDecimal tells most decimals of three bytes, which have no padding, from words and codes: their case is mixed.
func isShortDecimal(text string) bool {
	return len(text) == 4 && text[0] >= 'A' && text[0] <= 'F' && isDecimalBytes(text) &&
		strings.ContainsFunc(text[1:], unicode.IsUpper) && strings.ContainsFunc(text[1:], unicode.IsLower)
}
