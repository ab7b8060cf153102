package message

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

// open takes the records out of a message.
func (d *Decoder) open(root gjson.Result, schema meaning, zone *time.Location) (Decoded, error) {
	if d.envelope == spec.NoEnvelope || d.envelope == "" && !schema.isFlattenedRow() && !mayBeWrapped(root.Raw) {
		decoded, err := plain(root)
		decoded.row = schema
		return decoded, err
	}
	top := survey(root)
	if top.isConnectWrapper() {
		if top.payload.Type == gjson.Null {
			return Decoded{}, nil
		}
		wrapped, err := d.wrappers.get(top.schema)
		if err != nil {
			return Decoded{}, err
		}
		if root, err = (speller{zone: zone, debezium: isDebeziums(wrapped.name)}).spell(wrapped, top.payload); err != nil {
			return Decoded{}, err
		}
		top, schema = survey(root), wrapped.meaning
	}
	decoded, err := top.records(root, d.envelope)
	// By default, flattening adds no field to the row, and only the schema's name tells it from a plain record.
	if !decoded.Image && schema.isFlattenedRow() {
		decoded.Image, decoded.maybePartial, decoded.DeletesByTombstone = true, true, true
	}
	decoded.row = schema.row()
	if decoded.lacksSchema() && len(decoded.Records) == 1 {
		decoded.Records[0], err = spellVariableDecimals(decoded.Records[0])
	}
	return decoded, err
}

func (m *members) records(root gjson.Result, envelope spec.Envelope) (Decoded, error) {
	switch {
	case m.isChange(), envelope == spec.Debezium && m.op.Exists() && (m.before.Exists() || m.after.Exists()):
		return m.change()
	case m.isFlattened():
		return m.flattened(root)
	case envelope == spec.Debezium:
		return Decoded{}, fault.BadInput.Errorf("the message is not a Debezium change: it needs op with before or after, " +
			"or else __op or __deleted")
	}
	decoded, err := plain(root)
	if root.IsArray() {
		for i, record := range decoded.Records {
			// Taken for a plain record, a delete would be lost.
			if top := survey(record); top.isChange() || top.isFlattened() {
				return Decoded{}, fault.BadInput.Errorf("element %d of the message is a Debezium change: send one in each message", i+1)
			}
		}
	}
	return decoded, err
}

// mayBeWrapped spares most plain records the survey.
func mayBeWrapped(text string) bool {
	return strings.Contains(text, `op"`) || strings.Contains(text, `payload"`) || strings.Contains(text, `__deleted"`)
}

func plain(root gjson.Result) (Decoded, error) {
	if root.IsObject() {
		return Decoded{Records: []gjson.Result{root}}, nil
	}
	if !root.IsArray() {
		return Decoded{}, fault.BadInput.Errorf("the message is not a JSON object, or an array of them")
	}
	var records []gjson.Result
	for _, element := range root.ForEach {
		if !element.IsObject() {
			return Decoded{}, fault.BadInput.Errorf("element %d of the message is not a JSON object", len(records)+1)
		}
		records = append(records, element)
	}
	return Decoded{Records: records}, nil
}

// members holds those of an object that an envelope is known by.
type members struct {
	count                     int
	raw                       string
	schema, payload           gjson.Result
	op, before, after, source gjson.Result
	flatOp, flatDeleted       gjson.Result
}

func survey(object gjson.Result) members {
	m := members{raw: object.Raw}
	if !object.IsObject() {
		return m
	}
	for key, value := range object.ForEach {
		m.count++
		switch key.Str {
		case "schema":
			m.schema = value
		case "payload":
			m.payload = value
		case "op":
			m.op = value
		case "before":
			m.before = value
		case "after":
			m.after = value
		case "source":
			m.source = value
		case "__op":
			m.flatOp = value
		case "__deleted":
			m.flatDeleted = value
		}
	}
	return m
}

func (m *members) isConnectWrapper() bool {
	return m.count == 2 && m.payload.Exists() && isObjectOrNull(m.schema)
}

func (m *members) isChange() bool {
	switch m.op.Str {
	case "c", "u", "r", "d":
		return isObjectOrNull(m.before) || isObjectOrNull(m.after)
	case "t", "m":
		return m.source.IsObject()
	}
	return false
}

func (m *members) isFlattened() bool { return m.flatOp.Exists() || m.flatDeleted.Exists() }

func isObjectOrNull(value gjson.Result) bool { return value.IsObject() || value.Raw == "null" }

func (m *members) change() (Decoded, error) {
	if err := checkOp(m.op); err != nil {
		return Decoded{}, err
	}
	decoded := Decoded{Image: true, Deleted: m.op.Str == "d", Time: timeIn(m.source.Raw, ""), connector: m.source.Get("connector").Str}
	if decoded.Time.IsZero() {
		decoded.Time = timeIn(m.raw, "")
	}
	decoded.Op, decoded.source = m.op.Str, m.source.Raw
	if m.op.Str == "u" && m.before.IsObject() {
		decoded.Before = m.before
	}
	decoded.partial = decoded.connector == "postgresql" && m.op.Str == "u" && !m.before.IsObject()
	row := m.after
	if decoded.Deleted {
		row = m.before
	}
	switch {
	case row.IsObject():
		decoded.Records = []gjson.Result{row}
	case row.Type != gjson.Null:
		return Decoded{}, fault.BadInput.Errorf("the row of the Debezium change is not an object")
	}
	return decoded, nil
}

// flattened reads what Debezium's ExtractNewRecordState makes of a change.
func (m *members) flattened(row gjson.Result) (Decoded, error) {
	if m.flatOp.Type != gjson.Null {
		if err := checkOp(m.flatOp); err != nil {
			return Decoded{}, err
		}
	}
	decoded := Decoded{
		Records: []gjson.Result{row}, Image: true, Deleted: m.flatOp.Str == "d" || m.flatDeleted.Bool(),
		Time: timeIn(m.raw, "__source_"),
	}
	if decoded.Time.IsZero() {
		decoded.Time = timeIn(m.raw, "__")
	}
	decoded.Op, decoded.source = m.flatOp.Str, m.raw
	decoded.DeletesByTombstone = !decoded.Deleted && !m.flatDeleted.Exists()
	if decoded.Deleted {
		decoded.Op = "d"
	}
	decoded.maybePartial = m.flatOp.Str == "u" || m.flatOp.Type == gjson.Null
	return decoded, nil
}

func checkOp(op gjson.Result) error {
	switch op.Str {
	case "c", "u", "r", "d", "m":
		return nil
	case "t":
		return fault.BadInput.Errorf("the message says that the table was truncated, " +
			"which is not applied: publish or reconcile from a full snapshot")
	}
	return fault.BadInput.Errorf("the Debezium change has the unknown op %.20s", op.Raw)
}

// timeIn returns the finest of an object's ts_ns, ts_us and ts_ms, or zero.
func timeIn(object, prefix string) time.Time {
	if n := gjson.Get(object, prefix+"ts_ns").Int(); n > 0 {
		return time.Unix(0, n).UTC()
	}
	if n := gjson.Get(object, prefix+"ts_us").Int(); n > 0 {
		return time.UnixMicro(n).UTC()
	}
	if n := gjson.Get(object, prefix+"ts_ms").Int(); n > 0 {
		return time.UnixMilli(n).UTC()
	}
	return time.Time{}
}
