package manual

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"feeder/test/docgen"
)

func TestHTTPReferenceIsCurrent(t *testing.T) {
	const page = "../../docs/reference/http-api.md"
	source := read(t, "docs/openapi.yaml")
	api, err := openapi3.NewLoader().LoadFromData([]byte(source))
	must(t, err)

	var routes, types strings.Builder
	for _, route := range inOrderOf(source, api.Paths.Map()) {
		operations := api.Paths.Value(route).Operations()
		for _, method := range slices.Sorted(maps.Keys(operations)) {
			fmt.Fprintf(&routes, "### %s %s\n\n%s\n", method, route, operation(t, api, operations[method]))
		}
	}
	_, schemas, _ := strings.Cut(source, "\n  schemas:\n")
	for _, name := range inOrderOf(schemas, api.Components.Schemas) {
		fmt.Fprintf(&types, "### %s\n\n%s\n", name, definition(api.Components.Schemas[name].Value))
	}
	docgen.Section(t, page, "routes", routes.String())
	docgen.Section(t, page, "types", types.String())
}

// inOrderOf returns the keys of a mapping in the order in which the YAML has them.
func inOrderOf[V any](source string, mapping map[string]V) []string {
	return slices.SortedFunc(maps.Keys(mapping), func(a, b string) int {
		return cmp.Compare(strings.Index(source, " "+a+":\n"), strings.Index(source, " "+b+":\n"))
	})
}

// sentences joins the parts that are not empty.
func sentences(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func operation(t *testing.T, api *openapi3.T, op *openapi3.Operation) string {
	t.Helper()
	var text strings.Builder
	fmt.Fprintln(&text, sentences(op.Summary+".", op.Description, access(api, op)))
	if op.RequestBody != nil {
		content := op.RequestBody.Value.Content
		fmt.Fprintf(&text, "\nThe body is a %s:\n%s", body(content), example(t, content))
	}
	if len(op.Parameters) > 0 {
		text.WriteString("\n" + docgen.Header("Parameter", "In", "Type", "Meaning"))
	}
	for _, p := range op.Parameters {
		text.WriteString(docgen.Row("`"+p.Value.Name+"`", p.Value.In, typeOf(p.Value.Schema), p.Value.Description))
	}

	var examples strings.Builder
	text.WriteString("\n" + docgen.Header("Status", "Body", "Meaning"))
	for _, status := range slices.Sorted(maps.Keys(op.Responses.Map())) {
		response := op.Responses.Value(status).Value
		meaning := []string{*response.Description}
		for _, name := range slices.Sorted(maps.Keys(response.Headers)) {
			meaning = append(meaning, "Header `"+name+"`:", cmp.Or(response.Headers[name].Value.Description, "Always sent."))
		}
		text.WriteString(docgen.Row(status, body(response.Content), sentences(meaning...)))
		if shown := example(t, response.Content); shown != "" {
			fmt.Fprintf(&examples, "\nAn answer with the status %s:\n%s", status, shown)
		}
	}
	return text.String() + examples.String()
}

// access says which token a route needs, unless that is the usual one.
func access(api *openapi3.T, op *openapi3.Operation) string {
	if op.Security == nil {
		return ""
	}
	for _, requirement := range *op.Security {
		for name := range requirement {
			return "It needs a token: " + strings.ToLower(api.Components.SecuritySchemes[name].Value.Description)
		}
	}
	return "It needs no token."
}

func body(content openapi3.Content) string {
	if media := content["application/json"]; media != nil {
		return typeOf(media.Schema)
	}
	return strings.Join(slices.Sorted(maps.Keys(content)), ", ")
}

func example(t *testing.T, content openapi3.Content) string {
	t.Helper()
	media := content["application/json"]
	if media == nil || media.Example == nil {
		return ""
	}
	text, err := json.Marshal(media.Example)
	must(t, err)
	return fmt.Sprintf("\n```json\n%s\n```\n", text)
}

func definition(s *openapi3.Schema) string {
	about := s.Description
	if len(s.Properties) == 0 {
		about = sentences(about, "Type:", typeOf(s.NewRef())+".")
	}
	var parts []string
	if about != "" {
		parts = append(parts, about+"\n")
	}
	if rows := fields("", s.NewRef()); rows != "" {
		parts = append(parts, docgen.Header("Field", "Type", "Required", "Meaning")+rows)
	}
	return strings.Join(parts, "\n")
}

// fields returns a row for each field, also within the objects that have no name of their own.
func fields(prefix string, ref *openapi3.SchemaRef) string {
	if ref == nil || ref.Ref != "" {
		return ""
	}
	s := ref.Value
	var rows strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field, required, meaning := s.Properties[name], "", ""
		if slices.Contains(s.Required, name) {
			required = "yes"
		}
		if field.Ref == "" {
			meaning = field.Value.Description
		}
		rows.WriteString(docgen.Row("`"+prefix+name+"`", typeOf(field), required, meaning))
		rows.WriteString(fields(prefix+name+".", field))
		rows.WriteString(fields(prefix+name+"[].", field.Value.Items))
	}
	for _, choice := range s.OneOf {
		rows.WriteString(fields(prefix, choice))
	}
	return rows.String()
}

func typeOf(ref *openapi3.SchemaRef) string {
	if ref.Ref != "" {
		name := path.Base(ref.Ref)
		return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
	}
	s := ref.Value
	var choices []string
	for _, choice := range slices.Concat(s.OneOf, s.AllOf) {
		choices = append(choices, typeOf(choice))
	}
	for _, word := range s.Enum {
		choices = append(choices, fmt.Sprintf("`%v`", word))
	}
	switch {
	case choices != nil:
	case s.Items != nil:
		choices = []string{"list of " + typeOf(s.Items)}
	case s.AdditionalProperties.Schema != nil:
		choices = []string{"object of " + typeOf(s.AdditionalProperties.Schema)}
	case s.Type == nil:
		return "any value"
	default:
		choices = []string{cmp.Or(s.Format, s.Type.Slice()[0])}
	}
	text := strings.Join(choices, " or ") + bounds(s)
	if s.Nullable {
		text += ", or null"
	}
	return text
}

func bounds(s *openapi3.Schema) string {
	var all []string
	if s.Min != nil {
		all = append(all, fmt.Sprint("at least ", *s.Min))
	}
	if s.Max != nil {
		all = append(all, fmt.Sprint("at most ", *s.Max))
	}
	if s.MaxLength != nil {
		all = append(all, fmt.Sprint("length up to ", *s.MaxLength))
	}
	if most := cmp.Or(s.MaxItems, s.MaxProps); most != nil {
		all = append(all, fmt.Sprint("up to ", *most, " entries"))
	}
	if s.Default != nil {
		all = append(all, fmt.Sprintf("by default `%v`", s.Default))
	}
	if all == nil {
		return ""
	}
	return " (" + strings.Join(all, ", ") + ")"
}
