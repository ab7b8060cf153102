package feast

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
	"feeder/serving/memory"
)

// Each of these is an element of a list, with its comma.
const (
	present   = `"PRESENT",`
	nullValue = `"NULL_VALUE",`
	notFound  = `"NOT_FOUND",`
	invalid   = `"INVALID",`
	// noTime is how Feast writes a time that is not set.
	noTime = `"1970-01-01T00:00:00Z",`
)

// maxPooled keeps one huge column from holding its memory for good.
const maxPooled = 4 << 20

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// endList closes a list whose every element is followed by a comma.
func endList(dst []byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, ']')
}

// writeReply writes a feature at a time. It fails only with one of the claim's refusals.
func writeReply(claim *memory.Claim, req *request, outputs []output) error {
	buffer := buffers.Get().(*[]byte)
	dst := (*buffer)[:0]
	dst = append(dst, `{"results":[`...)
	defer func() {
		if cap(dst) <= maxPooled {
			*buffer = dst
			buffers.Put(buffer)
		}
	}()
	for _, e := range req.entities {
		if e.used {
			dst = appendEntity(dst, e, req.rows)
		}
	}
	var times []byte
	for i, o := range outputs {
		if i == 0 || o.from != outputs[i-1].from {
			times = o.from.appendTimes(slices.Grow(times[:0], req.rows*len(noTime)+2))
		}
		if _, err := claim.Write(dst); err != nil {
			return err
		}
		dst = append(append(o.appendValues(dst[:0]), times...), "},"...)
	}
	dst = append(endList(dst), `,"metadata":{"feature_names":[`...)
	for _, e := range req.entities {
		if e.used {
			dst = append(gjson.AppendJSONString(dst, e.name), ',')
		}
	}
	for _, o := range outputs {
		dst = append(gjson.AppendJSONString(dst, o.name), ',')
	}
	dst = endList(dst)
	if req.withViews {
		dst = appendViews(dst, req.refs)
	}
	dst = append(dst, "}}"...)
	_, err := claim.Write(dst)
	return err
}

// appendViews leaves out the versions, which in Feast number a view's definitions.
func appendViews(dst []byte, refs []reference) []byte {
	dst = append(dst, `,"feature_view_metadata":[`...)
	var listed []string
	for _, ref := range refs {
		if !slices.Contains(listed, ref.view) {
			listed = append(listed, ref.view)
			dst = append(gjson.AppendJSONString(append(dst, `{"name":`...), ref.view), "},"...)
		}
	}
	return endList(dst)
}

// appendEntity copies the request's own text, which keeps each value's type and digits.
func appendEntity(dst []byte, e entity, rows int) []byte {
	dst = append(append(append(dst, `{"values":`...), e.values.Raw...), `,"statuses":[`...)
	for range rows {
		dst = append(dst, present...)
	}
	dst = append(endList(dst), `,"event_timestamps":[`...)
	for range rows {
		dst = append(dst, noTime...)
	}
	return append(endList(dst), "},"...)
}

// appendTimes appends the event_timestamps that all of a reading's features share.
func (r *reading) appendTimes(dst []byte) []byte {
	covered := noTime
	if covers := r.Version.Review.Covers; !covers.IsZero() {
		covered = `"` + covers.UTC().Format(time.RFC3339) + `",`
	}
	dst = append(dst, '[')
	for i := range r.Entities {
		if r.Entities[i].Found {
			dst = append(dst, covered...)
		} else {
			dst = append(dst, noTime...)
		}
	}
	return endList(dst)
}

// appendValues appends a result up to the list of its event_timestamps.
func (o output) appendValues(dst []byte) []byte {
	entities := o.from.Entities
	dst = append(dst, `{"values":[`...)
	for i := range entities {
		if entities[i].Found {
			dst = append(appendValue(dst, entities[i].Values[o.column]), ',')
		} else {
			dst = append(dst, "null,"...)
		}
	}
	dst = append(endList(dst), `,"statuses":[`...)
	for i := range entities {
		switch {
		case !entities[i].Found:
			dst = append(dst, notFound...)
		case !entities[i].Values[o.column].IsNull():
			dst = append(dst, present...)
		case o.from.Refused[i][o.from.Schema[o.column].Name] != "":
			dst = append(dst, invalid...)
		default:
			dst = append(dst, nullValue...)
		}
	}
	return append(endList(dst), `,"event_timestamps":`...)
}

// appendValue writes a time as Unix seconds, as Feast does. A whole float gets a point, since Feast's client tells types from the text.
func appendValue(dst []byte, v record.Value) []byte {
	switch t := v.Type(); {
	case t == record.Float:
		start := len(dst)
		dst = v.AppendJSON(dst)
		if f := v.Float(); f == math.Trunc(f) && !bytes.ContainsAny(dst[start:], `.e"`) {
			dst = append(dst, ".0"...)
		}
		return dst
	case t == record.Timestamp:
		return strconv.AppendInt(dst, v.Time().Unix(), 10)
	case !t.IsList():
		return v.AppendJSON(dst)
	default:
		return appendList(dst, v)
	}
}

func appendList(dst []byte, v record.Value) []byte {
	dst = append(dst, '[')
	for elem := range v.Elements() {
		dst = append(appendValue(dst, elem), ',')
	}
	return endList(dst)
}
