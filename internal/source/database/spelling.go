package database

import (
	"context"
	"strings"

	"feeder/internal/source"
)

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
