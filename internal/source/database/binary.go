package database

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"feeder/internal/fault"
	"feeder/internal/record"
)

// A binary column holds text or UUIDs, and its type does not say which. A sample of its values decides for all of them.

const (
	sampledValues = 100
	// hexPrefix starts PostgreSQL's spelling of bytes.
	hexPrefix = `\x`
)

// settleBinary finds out what each binary column holds, and refuses one that holds neither text nor UUIDs.
func (f *Feed) settleBinary(ctx context.Context, s session, l *layout) error {
	for i := range l.read {
		c := &l.read[i]
		if c.kind != byteString {
			continue
		}
		var found binarySample
		sel := selection{columns: []string{c.expr}, where: []condition{{column: *c, op: isNotNull}}, limit: sampledValues}
		if err := s.query(ctx, f.statement(sel), func(r row) error {
			found.add(*c, c.bytesOf(r[0].String))
			return nil
		}); err != nil {
			return err
		}
		// Text outside ASCII often passes for a UUID, and a UUID hardly ever for text.
		c.holdsUUIDs = found.uuids > found.texts || found.all == 0 && found.nils > 0
		switch {
		case found.swapped > 0 && 4*found.swapped >= 3*found.all:
			return fault.Config.Errorf("column %q seems to hold UUIDs with their time fields swapped; convert it in a query, with %s",
				c.name, c.conversion)
		case 4*max(found.uuids, found.texts) < 3*found.all:
			return fault.Config.Errorf("column %q has the type %s, and holds neither text nor standard UUIDs; "+
				"leave it out, or convert it in a query, with %s",
				c.name, c.typeName, c.conversion)
		}
	}
	return nil
}

// A binarySample counts the values that can be read in each way. Nil UUIDs are counted apart, since they fit all ways.
type binarySample struct{ all, texts, uuids, swapped, nils int }

func (s *binarySample) add(c column, data string) {
	if data == string(uuid.Nil[:]) {
		s.nils++
		return
	}
	s.all++
	if isText(strings.TrimRight(data, c.padding)) {
		s.texts++
	}
	if record.IsUUID(data) {
		s.uuids++
	}
	if isSwappedUUID(data) {
		s.swapped++
	}
}

func isText(data string) bool {
	isControl := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	return utf8.ValidString(data) && !strings.ContainsFunc(data, isControl)
}

// isSwappedUUID recognises MySQL's UUID_TO_BIN(UUID(), 1), which starts with the version and the top of the time.
func isSwappedUUID(data string) bool {
	const year2000, year2070 = 0x11d3, 0x1221
	id, err := uuid.FromBytes([]byte(data))
	start := binary.BigEndian.Uint16(id[:])
	return err == nil && id.Variant() == uuid.RFC4122 && start >= year2000 && start <= year2070
}

// bytesOf returns the content of a binary column's cell.
func (c column) bytesOf(spelled string) string {
	if !c.inHex {
		return spelled
	}
	data, _ := hex.DecodeString(strings.TrimPrefix(spelled, hexPrefix)) // the session asks for hex
	return string(data)
}

// binaryText returns the text or the UUID in a binary column's cell.
func (c column) binaryText(spelled string) (string, error) {
	data := c.bytesOf(spelled)
	if c.holdsUUIDs {
		if !record.IsUUID(data) {
			return "", fmt.Errorf("is not a standard UUID, as the column's other values are; convert the column in a query, with %s", c.conversion)
		}
		return uuid.UUID([]byte(data)).String(), nil
	}
	if data = strings.TrimRight(data, c.padding); !isText(data) {
		return "", fmt.Errorf("is not text, as the column's other values are; convert the column in a query, with %s", c.conversion)
	}
	return data, nil
}

// binaryCell undoes binaryText, unless padding of an unknown length is missing.
func (c column) binaryCell(value string) (string, bool) {
	if c.holdsUUIDs {
		id, err := uuid.Parse(value)
		if err != nil {
			return "", false
		}
		value = string(id[:])
	} else if c.padding != "" {
		return "", false
	}
	if c.inHex {
		return hexPrefix + hex.EncodeToString([]byte(value)), true
	}
	return value, true
}
