package elasticsearch

import (
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"feeder/internal/kind/tags/docstore"
)

const maxKeyBytes = 512

// CheckKey implements docstore.Writer.
func (*Store) CheckKey(key string) error { return checkKey(key) }

func checkKey(key string) error {
	switch {
	case key == "":
		return errors.New("the key is empty")
	case len(key) > maxKeyBytes:
		return fmt.Errorf("the key has %d bytes, and Elasticsearch allows %d", len(key), maxKeyBytes)
	case !utf8.ValidString(key):
		return errors.New("the key is not valid UTF-8")
	case key == docstore.ProbeKey:
		return fmt.Errorf("the key %s is reserved", docstore.ProbeKey)
	}
	return nil
}

func stateOf(d *docstore.Document) state {
	switch {
	case d.Key == docstore.ProbeKey:
		return stateProbe
	case d.Deleted:
		return stateDeleted
	}
	return stateLive
}

// bulkSize is what appendBulk adds at most, unless the key needs escapes.
func bulkSize(d *docstore.Document) int {
	const fixed = 210
	return fixed + 2*len(d.Key) + len(d.Hash) + len(d.Body)
}

// appendBulk appends the document's two lines of a bulk request.
func appendBulk(dst []byte, d *docstore.Document, seq int64) []byte {
	dst = gjson.AppendJSONString(append(dst, `{"index":{"_id":`...), d.Key)
	dst = strconv.AppendInt(append(dst, `,"version_type":"external_gte","version":`...), seq, 10)
	dst = gjson.AppendJSONString(append(dst, "}}\n"+`{"`+ownField+`":{"key":`...), d.Key)
	dst = strconv.AppendInt(append(dst, `,"seq":`...), seq, 10)
	dst = append(append(dst, `,"at":"`...), d.At.String()...)
	dst = gjson.AppendJSONString(append(dst, `","hash":`...), d.Hash)
	dst = append(append(dst, `,"state":"`...), stateOf(d)...)
	if d.Deleted || len(d.Body) <= len("{}") {
		return append(dst, "\"}}\n"...)
	}
	return append(append(append(dst, `"},`...), d.Body[1:]...), '\n')
}
