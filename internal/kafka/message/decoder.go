// Package message turns the value of a Kafka message into JSON records.
package message

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

// Decoded is what a message says.
type Decoded struct {
	// Records are JSON objects: several where the message is an array,
	// and none for a tombstone or a Debezium message with no row.
	Records []gjson.Result
	// Deleted means that the row was deleted. Records has what it was before.
	Deleted bool
	// Image means that the record is a Debezium row image, in which a null is a real null.
	Image bool
	// Time is when the database made the change, or else when Debezium saw it. It is zero for a plain record.
	Time time.Time
	// Op is Debezium's c, r, u or d. It is empty for a plain record, and for a flattened change that does not say.
	Op string
	// Before is the row that an update has replaced, if the change has that.
	Before gjson.Result
	// DeletesByTombstone marks a flattened change from a connector that sends nothing but a tombstone for a delete.
	DeletesByTombstone bool

	// source is the object that says where the database logged the change.
	source string
	// row has what a schema says of the record. It has no fields if the message has no schema.
	row meaning
	// connector is Debezium's name for the kind of database.
	connector string
	// partial marks an update in which PostgreSQL leaves out large values that have not changed.
	partial bool
	// maybePartial marks a flattened change that may be such an update.
	maybePartial bool
}

// Decoder decodes the messages of one topic. It is safe for concurrent use.
type Decoder struct {
	schemas  *schemas
	wrappers wrapperSchemas
	envelope spec.Envelope
}

// NewDecoder returns a decoder. It asks the registry only when a message names a schema.
func NewDecoder(registry Registry, envelope spec.Envelope) *Decoder {
	return &Decoder{schemas: newSchemas(registry), envelope: envelope}
}

// Decode reads JSON, or Avro in Confluent's wire format. The result does not refer to value.
// A time that its schema gives no zone is read in zone, where nil is UTC.
// A fault.BadInput error is the message's own. After any other, the same message should be tried again.
func (d *Decoder) Decode(ctx context.Context, value []byte, zone *time.Location) (Decoded, error) {
	if value == nil {
		return Decoded{}, nil
	}
	var schema meaning
	if len(value) > 0 && value[0] == 0 {
		var err error
		if value, schema, err = d.unframe(ctx, value, zone); err != nil {
			return Decoded{}, err
		}
	}
	if err := checkJSON(value); err != nil {
		return Decoded{}, err
	}
	return d.open(gjson.Parse(string(value)), schema, zone)
}

// unframe returns as JSON a value that starts with a zero byte and a schema id.
func (d *Decoder) unframe(ctx context.Context, value []byte, zone *time.Location) ([]byte, meaning, error) {
	const header = 5
	if len(value) < header {
		return nil, meaning{}, fault.BadInput.Errorf("the message starts like Avro, but is too short to name a schema")
	}
	id := binary.BigEndian.Uint32(value[1:])
	found, err := d.schemas.get(ctx, id)
	if err != nil {
		return nil, meaning{}, err
	}
	if found.schema == nil {
		return value[header:], meaning{}, nil
	}
	text, err := avroToJSON(found.schema, value[header:], zone)
	if err != nil {
		return nil, meaning{}, fault.BadInput.Errorf("the message is not Avro of schema %d: %w", id, err)
	}
	return text, found.meaning, nil
}

func checkJSON(value []byte) error {
	// Beyond this size the slower check is used, for its limit on nesting.
	const small = 16 << 10
	switch {
	case len(value) == 0:
		return fault.BadInput.Errorf("the message is empty (a tombstone has a null value)")
	case !utf8.Valid(value):
		return fault.BadInput.Errorf("the message is not valid UTF-8")
	case len(value) <= small && gjson.ValidBytes(value):
		return nil
	}
	if err := json.Unmarshal(value, new(json.RawMessage)); err != nil {
		return fault.BadInput.Errorf("the message is not JSON: %w", err)
	}
	return nil
}
