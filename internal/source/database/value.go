package database

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/tidwall/gjson"

	"feeder/internal/record"
	"feeder/internal/source"
)

// value reads one of the column's cells as the given type, exactly or not at all.
func (c column) value(raw cell, to record.Type, zone *time.Location) (record.Value, error) {
	switch s := raw.String; {
	case !raw.Valid:
		return record.Value{}, nil
	case c.kind.isVector():
		vector, err := c.vector(s)
		if err != nil {
			return record.Value{}, err
		}
		return record.Convert(record.VectorValue(vector), to, zone)
	case c.kind == byteString:
		content, err := c.binaryText(s)
		if err != nil {
			return record.Value{}, err
		}
		return record.Parse(content, to, zone)
	case !utf8.ValidString(s):
		return record.Value{}, errors.New("is not valid UTF-8")
	case c.array && !to.IsList():
		return record.Value{}, fmt.Errorf("is an array, not a single %s", to)
	case c.array:
		elements, err := splitArray(s)
		if err != nil {
			return record.Value{}, err
		}
		return c.list(elements, to.Elem(), zone)
	case c.kind == set && to.IsList():
		var members []cell
		for member := range strings.FieldsFuncSeq(s, isComma) {
			members = append(members, cell{String: member, Valid: true})
		}
		return c.list(members, to.Elem(), zone)
	case to.IsList() && !c.spellsList(s):
		v, err := c.scalar(s, to.Elem(), zone)
		if err != nil || v.IsNull() {
			return record.Value{}, err
		}
		return record.ListValue(to.Elem(), []record.Value{v}), nil
	default:
		return c.scalar(s, to, zone)
	}
}

func isComma(r rune) bool { return r == ',' }

// spellsList reports whether s is for package record to read as a list, and not a lone element.
func (c column) spellsList(s string) bool {
	if c.kind == document {
		t := gjson.Parse(s).Type
		return t == gjson.JSON || t == gjson.String
	}
	return c.kind == text
}

func (c column) scalar(s string, to record.Type, zone *time.Location) (record.Value, error) {
	var v record.Value
	switch c.kind {
	case document:
		return record.ParseJSON(gjson.Parse(s), to, zone)
	case boolean:
		v = record.BoolValue(s == "t")
	case single, double:
		f, err := strconv.ParseFloat(s, c.kind.bits())
		if err != nil {
			return record.Value{}, fmt.Errorf("%q is not a number", s)
		}
		v = record.FloatValue(f)
		if c.kind == single {
			v = record.Float32Value(float32(f))
		}
	case date, wallTime, instant:
		if isZeroDate(s) {
			return record.Value{}, nil
		}
		t, err := c.time(s, zone)
		if err != nil {
			return record.Value{}, err
		}
		v = record.TimeValue(t)
	case decimal:
		return c.number(s, to, zone)
	default:
		return record.Parse(strings.TrimRight(s, c.padding), to, zone)
	}
	return record.Convert(v, to, zone)
}

func (c column) number(numeral string, to record.Type, zone *time.Location) (record.Value, error) {
	if c.isKey {
		numeral = plainNumber(numeral)
	}
	v, err := record.Parse(numeral, to, zone)
	if err != nil && to == record.Float {
		err = fmt.Errorf("%w; declare it int64 or string under columns", err)
	}
	return v, err
}

func (c column) list(elements []cell, elem record.Type, zone *time.Location) (record.Value, error) {
	values := make([]record.Value, len(elements))
	for i, e := range elements {
		if !e.Valid {
			continue
		}
		var err error
		if values[i], err = c.scalar(e.String, elem, zone); err != nil {
			return record.Value{}, fmt.Errorf("element %d: %w", i+1, err)
		}
	}
	return record.ListValue(elem, values), nil
}

// splitArray takes apart a PostgreSQL array of any element type.
func splitArray(s string) ([]cell, error) {
	var array pgtype.Array[pgtype.Text]
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(s), &array); err != nil {
		return nil, fmt.Errorf("is not an array: %w", err)
	}
	if len(array.Dims) > 1 {
		return nil, fmt.Errorf("has %d dimensions, and a list has one", len(array.Dims))
	}
	elements := make([]cell, len(array.Elements))
	for i, e := range array.Elements {
		elements[i] = cell(e)
	}
	return elements, nil
}

// typeMaps is a pool because a pgtype.Map caches its plans without a lock.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

// plainNumber drops the zeros that end a fraction, so that the key 7.00 is "7", as it is from any other source.
func plainNumber(numeral string) string {
	if !strings.Contains(numeral, ".") {
		return numeral
	}
	return strings.TrimSuffix(strings.TrimRight(numeral, "0"), ".")
}

// Respells reports whether some wanted text is not read as the server spells it, because it is padded or is a decimal key.
func (f *Feed) Respells(ctx context.Context, want source.Want) (respells bool, _ error) {
	err := f.open(ctx, func(_ session, columns []column) error {
		l, err := f.layOut(columns, want)
		if err != nil {
			return err
		}
		for _, c := range l.read {
			respells = respells || c.kind == text && c.padding != "" || c.isKey && c.kind == decimal && c.scale != 0
		}
		return nil
	})
	return respells, err
}
