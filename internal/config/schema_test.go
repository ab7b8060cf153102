package config_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"feeder/docs"
	"feeder/internal/config"
)

var update = flag.Bool("update", false, "write the generated pages")

// stray is no key or word of the config. In a path it stands for a name that the user chooses.
const stray = "zzzz"

var pipelineKinds = []string{"features", "tags", "vectors", "lists", "rules"}

// A setting is what the loader takes at a path. It is learnt from what the loader says of mistakes there, so the two cannot differ.
type setting struct {
	path  []string
	keys  map[string]*setting
	words []string
}

var offered = regexp.MustCompile(`^unknown (?:key|value) "` + stray + `" \(use one of (.*)\)$`)

// complaints returns what is said of path when it holds value. The mapping two levels down gets the kind, if there is one.
func complaints(path []string, kind, value string) (said []string) {
	for i, key := range slices.Backward(path) {
		value = key + ": " + value
		if i == 2 && kind != "" && key != "kind" {
			value = "kind: " + kind + ", " + value
		}
		value = "{" + value + "}"
	}
	if len(path) == 2 && kind != "" {
		value = strings.Replace(value, "{"+stray+": x}", "{kind: "+kind+", "+stray+": x}", 1)
	}
	_, err := parse(value, nil)
	problems, _ := errors.AsType[config.Problems](err)
	for _, p := range problems {
		if rest, there := strings.CutPrefix(p.Message, strings.Join(path, ".")+": "); there || len(path) == 0 {
			said = append(said, rest)
		}
	}
	return said
}

func (s *setting) learn(kind string) {
	for _, said := range complaints(s.path, kind, stray) {
		if m := offered.FindStringSubmatch(said); m != nil {
			s.words = strings.Split(m[1], ", ")
		}
	}
	names := []string{stray}
	for _, said := range complaints(s.path, kind, "{"+stray+": x}") {
		if m := offered.FindStringSubmatch(said); m != nil {
			names = strings.Split(m[1], ", ")
		} else if strings.Contains(said, "found a mapping") || strings.HasPrefix(said, "expected ") {
			return
		}
	}
	if names[0] == stray && s.path[len(s.path)-1] == stray {
		return
	}
	for _, name := range names {
		if path := strings.Join(s.path, "."); path != "pipelines" && path != "connections" {
			s.child(name).learn(kind)
		}
	}
}

func (s *setting) child(name string) *setting {
	if s.keys == nil {
		s.keys = map[string]*setting{}
	}
	if s.keys[name] == nil {
		s.keys[name] = &setting{path: append(slices.Clone(s.path), name)}
	}
	return s.keys[name]
}

// learnAll returns the config's settings with those of every kind of pipeline together, and also each kind's apart.
func learnAll() (root *setting, byKind map[string]*setting) {
	root, byKind = &setting{}, map[string]*setting{}
	root.learn("")
	connections := root.child("connections")
	for _, name := range []string{"temporal", "redis", "elasticsearch", "milvus", "kafka", "s3"} {
		connections.child(name).learn("")
	}
	for _, kind := range []string{"redis", "elasticsearch", "milvus", "kafka", "feature_server", "s3"} {
		connections.child(stray).learn(kind)
	}
	for _, kind := range pipelineKinds {
		root.child("pipelines").child(stray).learn(kind)
		byKind[kind] = &setting{path: []string{"pipelines", stray}}
		byKind[kind].learn(kind)
	}
	return root, byKind
}

func (s *setting) all(visit func(*setting)) {
	for _, name := range slices.Sorted(maps.Keys(s.keys)) {
		visit(s.keys[name])
		s.keys[name].all(visit)
	}
}

// A schema states no types, since a variable may stand for any value, and most mappings have a short form.
type schema struct {
	Dialect     string            `json:"$schema,omitempty"`
	Title       string            `json:"title,omitempty"`
	Description string            `json:"description,omitempty"`
	Const       string            `json:"const,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Pattern     string            `json:"pattern,omitempty"`
	AnyOf       []schema          `json:"anyOf,omitempty"`
	Examples    []string          `json:"examples,omitempty"`
	Required    []string          `json:"required,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Patterns    map[string]schema `json:"patternProperties,omitempty"`
	Others      any               `json:"additionalProperties,omitempty"`
	If          *schema           `json:"if,omitempty"`
	Then        *schema           `json:"then,omitempty"`
	AllOf       []schema          `json:"allOf,omitempty"`
}

func (s *setting) schema(rows []row) schema {
	out := schema{Examples: s.words, Properties: map[string]schema{}}
	if r := rowOf(rows, s.path); r != nil {
		out.Description = r.meaning
	}
	for name, child := range s.keys {
		if name == stray {
			out.Others = child.schema(rows)
		} else if out.Properties[name] = child.schema(rows); out.Others == nil {
			out.Others = false
		}
	}
	if out.Description == "" && len(out.Properties) > 0 && len(s.path) > 0 {
		out.Description = "Takes " + strings.Join(slices.Sorted(maps.Keys(out.Properties)), ", ") + "."
	}
	return out
}

func generateSchema(root *setting, byKind map[string]*setting, rows []row) ([]byte, error) {
	out := root.schema(rows)
	out.Dialect, out.Title, out.Patterns = "http://json-schema.org/draft-07/schema#", "feeder.yaml", map[string]schema{"^x-": {}}
	pipeline := schema{Required: []string{"kind", "source"}, Properties: map[string]schema{"kind": {AnyOf: []schema{{Enum: pipelineKinds}, {Pattern: `\$\{`}}}}}
	for _, kind := range pipelineKinds {
		pipeline.AllOf = append(pipeline.AllOf, schema{
			If: &schema{Required: []string{"kind"}, Properties: map[string]schema{"kind": {Const: kind}}}, Then: new(byKind[kind].schema(rows)),
		})
	}
	out.Properties["pipelines"] = schema{Description: out.Properties["pipelines"].Description, Others: pipeline}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	err := encoder.Encode(out)
	return text.Bytes(), err
}

func TestSchemaIsCurrent(t *testing.T) {
	root, byKind := learnAll()
	rows := referenceRows(t)
	document, err := generateSchema(root, byKind, rows)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string][]byte{"../../docs/feeder.schema.json": document, "../../docs/config-keys.md": generateIndex(t, root, byKind, rows)} {
		if *update {
			if err := os.WriteFile(path, want, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if saved, err := os.ReadFile(path); err != nil || !bytes.Equal(saved, want) {
			t.Errorf("%s is out of date (run: make generate): %v", path, err)
		}
	}
}

func TestSchemaTakesEverySoundConfigAndNoStrayKey(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(docs.Schema))
	compiler := jsonschema.NewCompiler()
	if err = errors.Join(err, compiler.AddResource("feeder.schema.json", document)); err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("feeder.schema.json")
	validate := func(text string) error {
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		return errors.Join(err, compiled.Validate(instance))
	}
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
	for _, mistake := range []string{"scedule: '@daily'", "tags: genres", "validate: {row_count: {most: 1}}", "budget: {write: {total: 1h}}"} {
		if validate(users(mistake)) == nil {
			t.Errorf("the schema takes %s", mistake)
		}
	}
	if validate("pipelines: {users: {kind: feature, source: {file: users.csv}}}") == nil {
		t.Error("the schema takes an unknown kind")
	}
}
