package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
	"feeder/internal/spec"
)

// The default and the bounds of a request.
const (
	DefaultCount = 20
	MaxCount     = 500
	MaxExclude   = 2000
	MaxWhyNot    = 100
	MaxKeyParts  = 16
	// MaxFilters counts columns, and MaxFilterValues the values of all of them together.
	MaxFilters      = 20
	MaxFilterValues = 1000

	MaxBodyBytes = 1 << 20
	MaxPageBytes = 4096
	// MaxTextBytes bounds every other string, and a user's key parts together.
	MaxTextBytes = record.MaxKeyBytes
)

const knownFields = "user, count, page, scene, segment, filters, exclude, explain, why_not"

// Decode reads a request strictly and fills in its Count and Scene. A field that is null counts as absent.
func Decode(body []byte) (Request, *Problem) {
	if !json.Valid(body) {
		return Request{}, malformed(body)
	}
	root := gjson.ParseBytes(body)
	if !root.IsObject() {
		return Request{}, mistyped("body", "a JSON object", root)
	}
	request := Request{Count: DefaultCount}
	if p := eachField("", root, request.set); p != nil {
		return Request{}, p
	}
	if request.Scene == "" {
		request.Scene = spec.DefaultScene
	}
	return request, nil
}

func malformed(body []byte) *Problem {
	decoder := json.NewDecoder(bytes.NewReader(body))
	err := decoder.Decode(new(json.RawMessage))
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case err == nil:
		return Invalid("body: has more data after the JSON value that ends at byte %d", decoder.InputOffset())
	case isSyntax:
		return Invalid("body: is not JSON at byte %d: %v", syntax.Offset, syntax)
	case len(bytes.TrimSpace(body)) == 0:
		return Invalid(`body: is empty; send a JSON object, such as {"user": "42"}`)
	default:
		return Invalid("body: ends in the middle of a JSON value")
	}
}

func (r *Request) set(field string, value gjson.Result) (p *Problem) {
	switch field {
	case "user":
		r.User, p = decodeUser(value)
	case "count":
		r.Count, p = decodeCount(value)
	case "page":
		r.Page, p = decodeText(field, value, MaxPageBytes)
	case "scene":
		r.Scene, p = decodeText(field, value, MaxTextBytes)
	case "segment":
		r.Segment, p = decodeID(field, value)
	case "filters":
		r.Filters, p = decodeFilters(value)
	case "exclude":
		r.Exclude, p = decodeIDs(field, value, MaxExclude)
	case "why_not":
		r.WhyNot, p = decodeIDs(field, value, MaxWhyNot)
	case "explain":
		r.Explain = value.Type == gjson.True
		if !value.IsBool() && value.Type != gjson.Null {
			p = mistyped(field, "true or false", value)
		}
	default:
		p = Invalid("%s: is not a field of a request; the fields are %s", quotable(field), knownFields)
	}
	return p
}

// eachField visits an object's fields up to the first problem. The search for a repeated name
// is linear, so visit must refuse to go on for long.
func eachField(prefix string, object gjson.Result, visit func(name string, value gjson.Result) *Problem) (p *Problem) {
	seen := make([]string, 0, 16)
	object.ForEach(func(key, value gjson.Result) bool {
		switch {
		case !isUnicode(key):
			p = Invalid("%s%s: the name is not valid UTF-8", prefix, quotable(key.Str))
		case slices.Contains(seen, key.Str):
			p = Invalid("%s%s: is given twice", prefix, quotable(key.Str))
		default:
			seen = append(seen, key.Str)
			p = visit(key.Str, value)
		}
		return p == nil
	})
	return p
}

func isUnicode(text gjson.Result) bool {
	_, err := record.ParseJSON(text, record.String, nil)
	return err == nil && utf8.ValidString(text.Str)
}

func isInteger(value gjson.Result) bool {
	return value.Type == gjson.Number && !strings.ContainsAny(value.Raw, ".eE")
}

func decodeCount(value gjson.Result) (int, *Problem) {
	switch {
	case value.Type == gjson.Null:
		return DefaultCount, nil
	case value.Type != gjson.Number || value.Num < 1 || value.Num > MaxCount || value.Num != float64(int(value.Num)):
		return 0, mistyped("count", fmt.Sprintf("an integer from 1 to %d", MaxCount), value)
	}
	return int(value.Num), nil
}

func decodeUser(value gjson.Result) (string, *Problem) {
	if !value.IsArray() {
		return decodeID("user", value)
	}
	parts, p := decodeIDs("user", value, MaxKeyParts)
	if p != nil {
		return "", p
	}
	if len(parts) == 0 {
		return "", Invalid("user: has no key parts; leave it out for a visitor")
	}
	key := record.JoinKey(parts)
	return key, checkLength("user", key, MaxTextBytes)
}

// decodeText returns a copy, so that a cache that keeps it does not keep the whole body.
func decodeText(field string, value gjson.Result, most int) (string, *Problem) {
	switch {
	case value.Type == gjson.Null:
		return "", nil
	case value.Type != gjson.String:
		return "", mistyped(field, "a string", value)
	case !isUnicode(value):
		return "", Invalid("%s: is not valid UTF-8", field)
	}
	return strings.Clone(value.Str), checkLength(field, value.Str, most)
}

func decodeID(field string, value gjson.Result) (string, *Problem) {
	switch {
	case isInteger(value):
		return strings.Clone(value.Raw), checkLength(field, value.Raw, MaxTextBytes)
	case value.Type != gjson.String && value.Type != gjson.Null:
		return "", mistyped(field, "a string or an integer", value)
	}
	return decodeText(field, value, MaxTextBytes)
}

func decodeIDs(field string, list gjson.Result, most int) (ids []string, p *Problem) {
	if list.Type == gjson.Null {
		return nil, nil
	}
	if !list.IsArray() {
		return nil, mistyped(field, "a list", list)
	}
	list.ForEach(func(_, value gjson.Result) bool {
		// The element's name is only spelled out if it is refused.
		id, refusal := decodeID("", value)
		switch {
		case len(ids) == most:
			p = Invalid("%s: has more than %d entries", field, most)
		case refusal != nil:
			p = Invalid("%s[%d]%s", field, len(ids), refusal.Message)
		case id == "":
			p = Invalid("%s[%d]: is empty", field, len(ids))
		}
		ids = append(ids, id)
		return p == nil
	})
	return ids, p
}

func checkLength(field, text string, most int) *Problem {
	if len(text) > most {
		return Invalid("%s: has %d bytes, and the most is %d", field, len(text), most)
	}
	return nil
}

func mistyped(field, want string, got gjson.Result) *Problem {
	return Invalid("%s: must be %s, not %s", field, want, quotable(strings.TrimSpace(got.Raw)))
}
