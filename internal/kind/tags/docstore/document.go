package docstore

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"feeder/internal/record"
	"feeder/internal/source"
)

// ProbeKey is kept for the document by which a store confirms a write.
const ProbeKey = "_feeder_probe"

// Document is a row, or the fact that it was deleted, ready to be written.
type Document struct {
	Key string
	// At is the row's place on the source's clock.
	At source.Mark
	// Hash is a digest of Body. A tombstone has none.
	Hash    string
	Deleted bool
	// Body is a JSON object on one line: the columns under their field names. A tombstone has none.
	Body []byte
}

// NewDocument encodes a row, and keeps no reference to its arguments' memory. It leaves out nulls,
// NaN and infinities, within lists too. The order of the columns does not count, and nor does
// whether a whole number came as an integer or a float.
func NewDocument(key string, at source.Mark, schema record.Schema, values []record.Value) Document {
	order := make([]int, 0, 64)
	for i := range schema {
		if Storable(values[i]) {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(schema[a].Name, schema[b].Name) })

	body := append(make([]byte, 0, 1024), '{')
	for n, i := range order {
		if n > 0 {
			body = append(body, ',')
		}
		body = append(gjson.AppendJSONString(body, FieldName(schema[i].Name)), ':')
		body = appendValue(body, values[i])
	}
	kept := bytes.Clone(append(body, '}'))
	sum := xxh3.Hash128(kept).Bytes()
	return Document{Key: strings.Clone(key), At: at, Hash: hex.EncodeToString(sum[:]), Body: kept}
}

// Storable reports whether a document keeps a value. It is false for a list of Unknown too, which has no mapping.
func Storable(v record.Value) bool {
	if v.Type() == record.Float {
		return !v.IsNaN() && !math.IsInf(v.Float(), 0)
	}
	return v.Type().Elem() != record.Unknown
}

func appendValue(dst []byte, v record.Value) []byte {
	if !v.Type().IsList() {
		return v.AppendJSON(dst)
	}
	dst = append(dst, '[')
	start := len(dst)
	for elem := range v.Elements() {
		if !Storable(elem) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = elem.AppendJSON(dst)
	}
	return append(dst, ']')
}

// Tombstone returns the document that says that key was deleted.
func Tombstone(key string, at source.Mark) Document {
	return Document{Key: strings.Clone(key), At: at, Deleted: true}
}

// Stamp is what an index knows of a key, without the columns. A tombstone is both Found and Deleted.
type Stamp struct {
	Key            string
	Found, Deleted bool
	At             source.Mark
	Hash           string
	Seq            int64
}

// Entity is a row as readers see it.
type Entity struct {
	Found bool
	// Value has every mapped column under its name in the source, and null where the row has no value.
	Value json.RawMessage
}
