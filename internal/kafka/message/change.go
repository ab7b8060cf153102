package message

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// positionFields are those of a change's source that place it in the log of PostgreSQL or MySQL.
var positionFields = []string{"lsn", "file", "pos", "row"}

// Position says where the database logged a change, and is the same when Debezium sends that again.
// It is empty if the message does not say.
func (d Decoded) Position() (position string) {
	flattened := d.isFlattened()
	var exact bool
	for key, value := range gjson.Parse(d.source).ForEach {
		name, added := strings.CutPrefix(key.Str, "__")
		name = strings.TrimPrefix(name, "source_")
		if added == flattened && value.Type != gjson.Null && slices.Contains(positionFields, name) {
			position += value.Raw + " "
			exact = exact || name == "lsn" || name == "pos"
		}
	}
	if !exact {
		return ""
	}
	return position
}

// SourceTime is Time if that comes from the database, and otherwise zero. All the rows of a table's snapshot have the same one.
func (d Decoded) SourceTime() time.Time {
	if d.isFlattened() {
		return timeIn(d.source, "__source_")
	}
	return timeIn(d.source, "")
}

// IsIncrementalSnapshot reports whether the record is a row of a snapshot that Debezium takes while it streams changes.
func (d Decoded) IsIncrementalSnapshot() bool {
	field := "snapshot"
	if d.isFlattened() {
		field = "__source_snapshot"
	}
	return gjson.Get(d.source, field).Str == "incremental"
}

// isFlattened reports whether source has the row's own columns beside those that Debezium adds.
func (d Decoded) isFlattened() bool { return len(d.Records) == 1 && d.Records[0].Raw == d.source }

// MayHaveOnlyKey reports whether the record may be what PostgreSQL logs of a deleted row by default:
// its primary key, with nulls or zeros in the other columns.
func (d Decoded) MayHaveOnlyKey() bool {
	return d.Deleted && (d.connector == "postgresql" || d.connector == "")
}
