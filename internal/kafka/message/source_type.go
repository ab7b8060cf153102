package message

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

// By default Debezium does not say which type a column has in the database. Two types cannot be read without that.

const sendSourceTypes = "set column.propagate.source.type=.* on the connector, and send its schemas"

// lacksSourceType is false for a field within a column, such as a JSON one, which has no type in the database.
func (d Decoded) lacksSourceType(column string, m meaning) bool {
	return d.Image && m.sqlType == "" && m.name == "" && !strings.Contains(column, ".")
}

func (d Decoded) isMySQL() bool { return d.connector == "mysql" || d.connector == "mariadb" }

// mayBeMySQL is true also of a flattened row, which names no connector, unless it is from PostgreSQL's default schema.
func (d Decoded) mayBeMySQL() bool {
	return d.isMySQL() || d.connector == "" && !strings.Contains(d.row.name, ".public.")
}

// checkSourceType refuses a value that is probably not what its column holds. A column of integers is taken to be signed.
func (d Decoded) checkSourceType(column string, m meaning, value gjson.Result, as record.Type) error {
	if !d.Image {
		return nil
	}
	isText := as.Elem() == record.String || as.Elem() == record.Unknown
	switch {
	case value.Type == gjson.Number:
		unsigned, wrapped := unwrapped(value)
		if wrapped && (isText || as == record.Float) && d.mayBeMySQL() && d.lacksSourceType(column, m) {
			return fmt.Errorf("%s stands for %d if the column is a BIGINT UNSIGNED; %s", value.Raw, unsigned, sendSourceTypes)
		}
	case isText && !d.isMySQL() && d.lacksSourceType(column, m) && !value.IsObject():
		for _, element := range value.ForEach {
			if looksPadded(element.Str) {
				return paddingError(element.Str)
			}
		}
	}
	return nil
}

// unwrapped knows a negative integer that is too large for a quantity, and so is an id or a hash.
func unwrapped(value gjson.Result) (unsigned uint64, wrapped bool) {
	const largestQuantity = 1 << 53
	if value.Num >= -largestQuantity {
		return 0, false
	}
	n, err := strconv.ParseInt(value.Raw, 10, 64)
	return uint64(n), err == nil
}

// looksPadded tells padding from the spaces that people type: one after a word, or two after a sentence.
func looksPadded(text string) bool {
	const shortText = 64
	bare := strings.TrimRight(text, " ")
	switch len(text) - len(bare) {
	case 0:
		return false
	case 1:
		return bare != "" && !strings.ContainsFunc(bare, func(r rune) bool { return !unicode.IsUpper(r) && !unicode.IsDigit(r) })
	case 2, 3:
		return len(text) <= shortText && strings.TrimRight(bare, ".!?") == bare
	default:
		return true
	}
}

func paddingError(text string) error {
	return fmt.Errorf("%.80q ends in spaces, which are padding if the column is a char(n); %s", text, sendSourceTypes)
}

// unpadded returns an array of char(n) without its elements' padding.
func unpadded(array gjson.Result) gjson.Result {
	list := []byte{'['}
	for _, element := range array.ForEach {
		if element.Type == gjson.String {
			list = appendString(list, strings.TrimRight(element.Str, " "))
		} else {
			list = append(list, element.Raw...)
		}
		list = append(list, ',')
	}
	return gjson.ParseBytes(finish(list, ']'))
}
