package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
)

// document is a reply that is valid JSON and reports no error.
type document struct {
	reply
	root gjson.Result
}

func (f *Feed) parse(r reply) (document, error) {
	body := strings.TrimSpace(strings.TrimPrefix(r.body, "\uFEFF"))
	// Unlike gjson's validator, this one bounds nesting.
	if !json.Valid([]byte(body)) {
		return document{}, flaw(body)
	}
	doc := document{reply: r, root: gjson.Parse(body)}
	if key := f.failure(doc.root); key != "" {
		return document{}, fault.BadInput.Errorf("%s, but the answer reports a failure under %q%s",
			statusText(r.status), key, f.explanation(body))
	}
	return doc, nil
}

// flaw says why a body is not JSON. One that only stops early may be whole the next time.
func flaw(body string) error {
	var value json.RawMessage
	switch err := json.NewDecoder(strings.NewReader(body)).Decode(&value); {
	case body == "":
		return errors.New("the answer is empty, where JSON was expected")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the answer was cut short: the JSON stops before its end")
	case body[0] == '<':
		return fault.BadInput.Errorf("the answer is HTML or XML, not JSON; it may be a login or an error page")
	case err == nil:
		return fault.BadInput.Errorf("the answer is not one JSON value: more text follows the first")
	default:
		return fault.BadInput.Errorf("the answer is not valid JSON: %s", err.Error())
	}
}

// failure returns the key under which a page says that it failed, if it does.
// Records beside an error may be only some of them.
func (f *Feed) failure(root gjson.Result) string {
	if !root.IsObject() {
		return ""
	}
	for key, value := range root.ForEach {
		if key.Str == f.spec.Items || strings.HasPrefix(f.spec.Items, key.Str+".") {
			continue
		}
		var failed bool
		switch strings.ToLower(key.Str) {
		case "error", "errors":
			failed = filled(value)
		case "ok", "success":
			failed = value.Type == gjson.False
		case "status":
			word := strings.ToLower(value.Str)
			failed = word == "error" || word == "fail" || word == "failed"
		}
		if failed {
			return key.Str
		}
	}
	return ""
}

// explanation returns the message of an error body, if it has one, to follow a status.
func (f *Feed) explanation(body string) string {
	for _, path := range []string{"error.message", "errors.0.message", "errors.0.detail", "errors.0", "message", "detail", "error"} {
		if message := gjson.Get(body, path).Str; message != "" {
			return fmt.Sprintf(": %q", f.secrets.scrub(message))
		}
	}
	return ""
}

// lookup follows a dotted path. No character is special, and a key may itself hold dots, as @odata.nextLink does.
func lookup(in gjson.Result, path string) gjson.Result {
	if path == "" {
		return in
	}
	if in.Type != gjson.JSON {
		return gjson.Result{}
	}
	for key, value := range in.ForEach {
		name := key.String()
		if name == path {
			return value
		}
		if rest, ok := strings.CutPrefix(path, name+"."); ok {
			if found := lookup(value, rest); found.Exists() {
				return found
			}
		}
	}
	return gjson.Result{}
}

// text returns a string's content, or a number as it is written.
func text(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}

// filled reports whether a value is, or directly holds, anything but null, false, zero and emptiness.
func filled(value gjson.Result) bool {
	for _, member := range value.ForEach {
		if member.Str != "" || member.Num != 0 || member.Type == gjson.True ||
			member.Type == gjson.JSON && strings.Trim(member.Raw, "[]{} \t\r\n") != "" {
			return true
		}
	}
	return false
}

// describe names a value's kind. Its content could be a secret.
func describe(value gjson.Result) string {
	switch {
	case !value.Exists():
		return "missing"
	case value.IsObject():
		return "an object"
	case value.IsArray():
		return "an array"
	case value.Type == gjson.String:
		return "some other text"
	case value.Type == gjson.Number:
		return "some other number"
	}
	return value.Raw
}
