package feast

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"feeder/internal/record"
	"feeder/serving/api"
)

// The bounds of a request.
const (
	maxRows     = 10_000
	maxColumns  = 1000
	maxFeatures = 5000
)

const example = `{"features": ["users:age"], "entities": {"user_id": [7]}}`

type request struct {
	// refs has one entry, with no feature, if service is set.
	refs     []reference
	service  bool
	entities []entity
	// rows is how many values each of the entities has.
	rows                 int
	fullNames, withViews bool
}

type reference struct{ view, feature string }

// entity is a column of the request. As in Feast, one that is in no key is ignored, whatever it holds.
type entity struct {
	name   string
	values gjson.Result
	used   bool
}

// decode ignores unknown fields, as Feast's server does: its clients add some from release to release.
func decode(body []byte) (*request, *api.Problem) {
	if !json.Valid(body) || !utf8.Valid(body) {
		return nil, api.Invalid("body: is not JSON in UTF-8; send an object such as %s", example)
	}
	root := gjson.ParseBytes(body)
	if !root.IsObject() {
		return nil, mistyped("body", "an object such as "+example, root)
	}
	var (
		r                       request
		p                       *api.Problem
		entities, refs, service gjson.Result
	)
	root.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "entities":
			entities = value
		case "features":
			refs = value
		case "feature_service":
			service = value
		case "full_feature_names":
			r.fullNames, p = flag(key.Str, value)
		case "include_feature_view_version_metadata":
			r.withViews, p = flag(key.Str, value)
		}
		return p == nil
	})
	if p == nil {
		p = r.setReferences(refs, service)
	}
	if p == nil {
		p = r.setEntities(entities)
	}
	return &r, p
}

func flag(field string, value gjson.Result) (bool, *api.Problem) {
	if !value.IsBool() && value.Type != gjson.Null {
		return false, mistyped(field, "true or false", value)
	}
	return value.Type == gjson.True, nil
}

func mistyped(field, want string, got gjson.Result) *api.Problem {
	if !got.Exists() {
		return api.Invalid("%s: is missing; it must be %s", field, want)
	}
	return api.Invalid("%s: must be %s, not %.60s", field, want, strings.TrimSpace(got.Raw))
}

// field names the place of a reference, for a message.
func (r *request) field(i int) string {
	if r.service {
		return "feature_service"
	}
	return fmt.Sprintf("features[%d]", i)
}

// setReferences lets a service win over a list of features, as Feast does.
func (r *request) setReferences(list, service gjson.Result) (p *api.Problem) {
	switch {
	case service.Str != "":
		r.service, r.refs = true, []reference{{view: service.Str}}
		return nil
	case service.Type != gjson.Null && service.Type != gjson.String:
		return mistyped("feature_service", "the name of a features pipeline", service)
	case !list.IsArray():
		return mistyped("features", `a list such as ["users:age"], unless feature_service is set`, list)
	}
	list.ForEach(func(_, value gjson.Result) bool {
		view, feature, _ := strings.Cut(value.Str, ":")
		view, version, _ := strings.Cut(view, "@")
		switch i := len(r.refs); {
		case i == maxFeatures:
			p = api.Invalid("features: has more than %d entries", maxFeatures)
		case view == "" || feature == "":
			p = mistyped(r.field(i), `"view:feature"`, value)
		case version != "" && !strings.EqualFold(version, "latest"):
			p = api.Invalid("%s: only the live version is served; leave out @%.60s", r.field(i), version)
		}
		r.refs = append(r.refs, reference{view, feature})
		return p == nil
	})
	if len(r.refs) == 0 {
		return api.Invalid(`features: is empty; list some, as in ["users:age"], or set feature_service`)
	}
	return p
}

func (r *request) setEntities(object gjson.Result) (p *api.Problem) {
	if !object.IsObject() {
		return mistyped("entities", `an object such as {"user_id": [7]}`, object)
	}
	object.ForEach(func(key, values gjson.Result) bool {
		p = r.addEntity(key.Str, values)
		return p == nil
	})
	return p
}

func (r *request) addEntity(name string, values gjson.Result) *api.Problem {
	if !values.IsArray() {
		return mistyped(fmt.Sprintf("entities.%.60s", name), "a list", values)
	}
	rows := 0
	values.ForEach(func(_, _ gjson.Result) bool { rows++; return true })
	switch {
	case len(r.entities) == maxColumns:
		return api.Invalid("entities: has more than %d columns", maxColumns)
	case r.entity(name) != nil:
		return api.Invalid("entities.%.60s: is given twice", name)
	case rows > maxRows:
		return api.Invalid("entities.%.60s: has %d values, and the most is %d", name, rows, maxRows)
	case len(r.entities) > 0 && rows != r.rows:
		return api.Invalid("entities.%.60s: has %d values, but entities.%.60s has %d", name, rows, r.entities[0].name, r.rows)
	}
	r.entities, r.rows = append(r.entities, entity{name: name, values: values}), rows
	return nil
}

func (r *request) entity(name string) *entity {
	if i := slices.IndexFunc(r.entities, func(e entity) bool { return e.name == name }); i >= 0 {
		return &r.entities[i]
	}
	return nil
}

// use marks the columns that keys returned without a problem for.
func (r *request) use(columns []string) {
	for _, column := range columns {
		r.entity(column).used = true
	}
}

// echoes reports whether the reply has an entity column of that name.
func (r *request) echoes(name string) bool {
	e := r.entity(name)
	return e != nil && e.used
}

// keys returns each row's key in a pipeline with those key columns.
func (r *request) keys(pipeline string, columns []string) ([]string, *api.Problem) {
	parts := make([]string, r.rows*len(columns))
	for c, column := range columns {
		e := r.entity(column)
		if e == nil {
			return nil, api.Invalid("entities.%s: is missing; the key of %s is %s", column, pipeline, strings.Join(columns, ", "))
		}
		var p *api.Problem
		row := 0
		e.values.ForEach(func(_, value gjson.Result) bool {
			switch {
			case value.Type == gjson.String:
				parts[row*len(columns)+c] = value.Str
			case value.Type == gjson.Number && !strings.ContainsAny(value.Raw, ".eE"):
				parts[row*len(columns)+c] = value.Raw
			default:
				p = mistyped(fmt.Sprintf("entities.%s[%d]", column, row), "a string or an integer", value)
			}
			row++
			return p == nil
		})
		if p != nil {
			return nil, p
		}
	}
	keys := make([]string, r.rows)
	for row := range keys {
		keys[row] = record.JoinKey(parts[row*len(columns):][:len(columns)])
		if len(keys[row]) > record.MaxKeyBytes {
			return nil, api.Invalid("entities.%s[%d]: the key has %d bytes, and the most is %d", columns[0], row, len(keys[row]), record.MaxKeyBytes)
		}
	}
	return keys, nil
}
