package config_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"feeder/docs"
	"feeder/internal/config/keys"
	"feeder/internal/spec"
	"feeder/test/docgen"
)

// orVariable completes a pattern, since a variable may stand for any single value.
const orVariable = `|\$\{`

func anyOf(forms []object) object {
	if len(forms) == 1 {
		return forms[0]
	}
	return object{"anyOf": forms}
}

// anyCase returns a pattern for the words. JSON Schema's patterns have no flags.
func anyCase(words ...string) string {
	either := func(letter string) string { return "[" + strings.ToUpper(letter) + strings.ToLower(letter) + "]" }
	return "^(" + regexp.MustCompile(`[A-Za-z]`).ReplaceAllStringFunc(strings.Join(words, "|"), either) + ")$"
}

// typeSchema says how a value of the type is written. The loader reads each as text, so any may be in quotes.
func typeSchema(name string, k *keys.Key) object {
	form := func(other, pattern string) object {
		return object{"type": []string{other, "string"}, "pattern": pattern + orVariable}
	}
	zeroOr := func(pattern string) object {
		s := form("number", pattern+`|^\+?[0.]+$`)
		s["minimum"], s["maximum"] = 0, 0
		return s
	}
	switch name {
	case "text", "path":
		return object{"type": []string{"string", "number", "boolean", "null"}}
	case "url", "zone":
		return object{"type": "string"}
	case "word":
		pattern := orVariable[1:]
		if k.Format == "any-case" {
			pattern = anyCase(k.Words...) + orVariable
		}
		return anyOf([]object{{"enum": k.Words}, {"type": "string", "pattern": pattern}})
	case "integer":
		s := form("integer", `^[-+]?[0-9_]+$`)
		s["minimum"] = json.Number(k.Min)
		if k.Max != "" {
			s["maximum"] = json.Number(k.Max)
		}
		return s
	case "number":
		return form("number", `^[-+]?[0-9.]`)
	case "boolean":
		return form("boolean", anyCase("true", "false"))
	case "off":
		return anyOf([]object{{"const": false}, {"type": "string", "pattern": anyCase("off", "false") + orVariable}})
	case "duration":
		return zeroOr(`^\+?[0-9.].*[dhms0]$`)
	case "share":
		return zeroOr(`%$`)
	case "size":
		return zeroOr(`^[0-9.]+ *[KMGTkmgt]`)
	case "rate":
		return object{"type": "string", "pattern": `/ *[smh] *$` + orVariable}
	case "list":
		return object{"type": "array"}
	case "mapping":
		return object{"type": "object"}
	}
	panic("config key " + k.Name + " has the unknown type " + name)
}

// A generator writes the schema of one kind of pipeline, or of what is outside pipelines.
type generator struct {
	kind        spec.Kind
	definitions object
}

func (g generator) mapping(described []*keys.Key) object {
	properties, required := object{}, []string{}
	for _, k := range described {
		if keys.Find(described, k.Name, g.kind) != k {
			continue
		}
		properties[k.Name] = g.key(k, explained(described, k))
		if k.Required {
			required = append(required, k.Name)
		}
	}
	if len(required) > 0 {
		return object{"type": "object", "properties": properties, "additionalProperties": false, "required": required}
	}
	return object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
}

// sameText is the text of a key that is described again for other kinds, and means what it does above.
const sameText = "The same."

// explained returns the description of k that has its text.
func explained(described []*keys.Key, k *keys.Key) *keys.Key {
	if k.Text == sameText {
		return keys.Find(described, k.Name, "")
	}
	return k
}

// value is the schema of a key's value, or of each of its entries.
func (g generator) value(k *keys.Key) (forms []object) {
	if k.Type != "" {
		forms = append(forms, typeSchema(k.Type, k))
	}
	if k.Short != "" {
		forms = append(forms, g.value(keys.Find(k.Keys, k.Short, g.kind))...)
	}
	switch {
	case len(k.Use) == 1 && slices.Contains([]string{"budget", "schedule", "tls"}, k.Use[0]):
		// These stand in many places, and are alike in all.
		g.definitions[k.Use[0]] = g.mapping(k.Keys)
		forms = append(forms, object{"allOf": []object{{"$ref": "#/definitions/" + k.Use[0]}}})
	case k.Keys != nil:
		forms = append(forms, g.mapping(k.Keys))
	}
	if k.List {
		forms = append(forms, object{"type": "array", "items": anyOf(slices.Clone(forms))})
	}
	return forms
}

var link = regexp.MustCompile(`\[([^]]*)]\([^)]*\)`)

func (g generator) key(k, explained *keys.Key) object {
	var forms []object
	switch {
	case k == keys.Find(keys.Group("top"), "connections", ""):
		forms = []object{g.connections()}
	case k == keys.Find(keys.Group("top"), "pipelines", ""):
		forms = []object{{"type": []string{"object", "null"}, "additionalProperties": g.pipeline(k.Keys)}}
	case k.Each:
		forms = []object{{"type": []string{"object", "null"}, "additionalProperties": anyOf(g.value(k))}}
	default:
		forms = g.value(k)
	}
	for _, other := range k.Or {
		forms = append(forms, typeSchema(other, k))
	}
	description := explained.Text
	if text := absent(k, g.kind); text != "" && !k.Required {
		description += " Default: " + text + "."
	}
	s := anyOf(forms)
	s["description"] = link.ReplaceAllString(description, "$1")
	return s
}

func ofKind(kind string, then object) object {
	is := object{"type": "object", "required": []string{"kind"}, "properties": object{"kind": object{"const": kind}}}
	return object{"if": is, "then": then}
}

func (g generator) pipeline(described []*keys.Key) object {
	var byKind []object
	for _, g.kind = range spec.Kinds() {
		byKind = append(byKind, ofKind(string(g.kind), g.mapping(described)))
	}
	kind := keys.Find(described, "kind", "")
	return object{"type": "object", "required": []string{"kind", "source"}, "properties": object{"kind": g.key(kind, kind)}, "allOf": byKind}
}

func (g generator) connections() object {
	var byKind []object
	named := object{}
	for _, service := range keys.Group("connection") {
		byKind = append(byKind, ofKind(service.Name, g.mapping(service.Keys)))
		if service.Name != "feature_server" {
			named[service.Name] = g.key(service, service)
		}
	}
	others := object{"type": []string{"string", "object"}, "required": []string{"kind"}, "allOf": byKind}
	return object{"type": "object", "properties": named, "additionalProperties": others}
}

func generateSchema(t *testing.T) []byte {
	t.Helper()
	g := generator{definitions: object{}}
	s := g.mapping(keys.Group("top"))
	s["$schema"], s["title"] = "http://json-schema.org/draft-07/schema#", "feeder.yaml"
	s["patternProperties"], s["definitions"] = object{"^x-": object{}}, g.definitions
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(s); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func TestSchemaIsCurrent(t *testing.T) {
	docgen.File(t, "../../docs/feeder.schema.json", string(generateSchema(t)))
}

// validator returns a function that holds YAML against the schema in the binary.
func validator(t *testing.T) func(text string) error {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(docs.Schema))
	compiler := jsonschema.NewCompiler()
	if err = errors.Join(err, compiler.AddResource("feeder.schema.json", document)); err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("feeder.schema.json")
	return func(text string) error {
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		return errors.Join(err, compiled.Validate(instance))
	}
}

func TestSchemaTakesAllThatTheLoaderTakes(t *testing.T) {
	validate := validator(t)
	values := []any{
		nil, "x", 0, 7, "1_000", 0.5, "90s", "1d12h", "20%", true, "FALSE", "off", "12 runs", "500/s", "1GiB", "${V}", "https://h:1", "h:1",
		[]any{}, []any{"a", 1}, object{}, object{"a": "x"}, object{"a": 1}, object{"a": "5%"}, object{"a": []int{1}},
	}
	seen, accepted := map[*keys.Key]bool{}, 0
	for _, p := range places() {
		if seen[p.key()] {
			continue
		}
		seen[p.key()] = true
		probes := slices.Clone(values)
		for _, word := range p.key().Words {
			probes = append(probes, word, strings.ToLower(word))
		}
		for _, value := range probes {
			text, _ := p.config(t, value)
			if _, err := parse(text, nil); err != nil {
				continue
			}
			accepted++
			if err := validate(text); err != nil {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
	if accepted < 3*len(seen) {
		t.Errorf("the loader took only %d configs for %d keys", accepted, len(seen))
	}
}

func TestSchemaTakesEverySoundConfigAndNoStrayKey(t *testing.T) {
	validate := validator(t)
	sound := map[string]string{}
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(reference(t), -1) {
		sound[example[1]] = example[1]
	}
	for _, pattern := range []string{"testdata/*.yaml", "../../examples/*.yaml", "../../deploy/compose/feeder.yaml"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if text, err := os.ReadFile(path); err != nil || filepath.Base(path) != "mistakes.yaml" {
				sound[path] = string(text)
			}
		}
	}
	for name, text := range sound {
		if err := validate(text); err != nil || text == "" {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, mistake := range []string{
		"scedule: '@daily'", "tags: genres", "validate: {row_count: {most: 1}}", "budget: {write: {total: 1h}}",
		"wait: 4", "wait: soon", "keep: {versions: 0}", "keep: {versions: two}", "keep: 2", "key: {a: b}", "schedule: {zone: UTC}",
		"source: {file: a, format: json}", "source: {file: a, verbatim: 1}", "validate: {max_lost: 0.2}", "budget: {load: {total: 5}}",
	} {
		if validate(users(mistake)) == nil {
			t.Errorf("the schema takes %s", mistake)
		}
	}
	if validate("pipelines: {users: {kind: feature, source: {file: users.csv}}}") == nil {
		t.Error("the schema takes an unknown kind")
	}
}
