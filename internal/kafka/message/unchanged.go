package message

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
)

// placeholder is Debezium's default for a large value that an update has left alone, and PostgreSQL has not logged.
const placeholder = "__debezium_unavailable_value"

// The forms that it takes in columns of other types.
const (
	hstorePlaceholder = `{"` + placeholder + `":"` + placeholder + `"}`
	// uuidPlaceholder is made from its MD5.
	uuidPlaceholder = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
)

var (
	bytesPlaceholder    = base64.StdEncoding.EncodeToString([]byte(placeholder))
	integersPlaceholder = listPlaceholder(func(out []byte, n int64) []byte { return strconv.AppendInt(out, n, 10) })
	datesPlaceholder    = listPlaceholder(appendDate)
)

// listPlaceholder returns an array with an element for each of the placeholder's bytes.
func listPlaceholder(appendElement func([]byte, int64) []byte) string {
	list := []byte{'['}
	for _, b := range []byte(placeholder) {
		list = append(appendElement(list, int64(b)), ',')
	}
	return string(finish(list, ']'))
}

// lacksPlaceholder reports whether a column is an array of a type that has no placeholder. Debezium writes null for it.
func (d Decoded) lacksPlaceholder(m meaning, as record.Type) bool {
	isTime := strings.HasPrefix(m.itemName, "io.debezium.time.") || strings.HasPrefix(m.itemName, "org.apache.kafka.connect.data.")
	switch m.itemType {
	case "":
		return d.lacksSchema() && as.IsList() && as.Elem() != record.String && as.Elem() != record.Int64
	case "string":
		// The connector can be set to write decimals as strings.
		return isTime || as.Elem().IsNumber()
	case "int32", "int", "int64", "long":
		return isTime && m.itemName != "io.debezium.time.Date"
	}
	return true
}

// Unchanged reports whether a value only stands in for one that an update has not changed.
func Unchanged(value gjson.Result) bool {
	// longest leaves room for a producer that indents its JSON.
	const longest = 1024
	switch {
	case len(value.Raw) < len(placeholder) || len(value.Raw) > longest:
		return false
	case value.Type == gjson.String:
		return value.Str == placeholder || value.Str == bytesPlaceholder || value.Str == hstorePlaceholder
	case value.IsObject():
		return strings.Contains(value.Raw, placeholder) && value.Get(placeholder).Str == placeholder
	case !value.IsArray():
		return false
	case value.Raw == datesPlaceholder:
		return true
	}
	first := value.Get("0")
	if first.Num == float64(placeholder[0]) {
		return value.Get("@ugly").Raw == integersPlaceholder
	}
	return first.Type == gjson.String && (first.Str == uuidPlaceholder || Unchanged(first)) && !value.Get("1").Exists()
}
