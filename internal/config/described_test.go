package config_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"feeder/internal/config/keys"
	"feeder/internal/spec"
)

// anyName stands in a path for a name that the user chooses.
const anyName = "NAME"

// A place is a key at one of its paths, in one kind of pipeline or connection.
type place struct {
	// chain has the keys from the top down to this one.
	chain []*keys.Key
	path  []string
	owner string
}

func (p place) key() *keys.Key { return p.chain[len(p.chain)-1] }

func (p place) String() string { return strings.Join(p.path, ".") }

// kind is empty outside a pipeline.
func (p place) kind() spec.Kind {
	if len(p.path) > 1 && p.path[0] == "pipelines" {
		return spec.Kind(p.owner)
	}
	return ""
}

func (p place) effect() (effect keys.Effect) {
	for _, k := range p.chain {
		effect = cmp.Or(k.Changes, effect)
	}
	return effect
}

// below returns the places of the keys, and of all keys under those.
func (p place) below(described []*keys.Key) (all []place) {
	for _, k := range described {
		if keys.Find(described, k.Name, p.kind()) != k {
			continue
		}
		at := place{append(slices.Clip(p.chain), k), append(slices.Clip(p.path), k.Name), p.owner}
		all = append(all, at)
		if k.Each {
			at.path = append(slices.Clip(at.path), anyName)
		}
		switch at.String() {
		case "pipelines." + anyName:
			for _, kind := range spec.Kinds() {
				at.owner = string(kind)
				all = append(all, at.below(k.Keys)...)
			}
		case "connections." + anyName:
			for _, service := range keys.Group("connection") {
				at.owner = service.Name
				all = append(all, at.below(service.Keys)...)
			}
		default:
			all = append(all, at.below(k.Keys)...)
		}
	}
	return all
}

func places() []place { return place{}.below(keys.Group("top")) }

type object = map[string]any

// config returns a config that has the value at p, and the keys that the mappings around it require.
func (p place) config(t *testing.T, value any) (text, path string) {
	t.Helper()
	parsed := func(text string) (x any) {
		if err := yaml.Unmarshal([]byte(text), &x); err != nil {
			t.Fatal(err)
		}
		return x
	}
	root := object{"connections": "local"}
	steps, described, at := slices.Clone(p.path), keys.Group("top"), root
	for i, step := range steps[:len(steps)-1] {
		next := object{}
		at[step], at = next, next
		switch k := keys.Find(described, step, p.kind()); {
		case k != nil && k.Each:
			described = k.Keys
			continue
		case k != nil:
			described = k.Keys
		case steps[0] == "connections" && i == 1:
			service := keys.Find(keys.Group("connection"), p.owner, "")
			described, steps[1] = service.Keys, p.owner
			root["connections"] = object{p.owner: at}
			at["kind"], at[service.Short] = p.owner, cmp.Or(service.Example, "https://host")
		}
		for _, k := range described {
			if k.For(p.kind()) && k.Required || k.Name == p.key().Needs {
				at[k.Name] = parsed(cmp.Or(k.Example, p.owner))
			}
		}
		switch under := strings.Join(steps[:i+1], "."); {
		case under == "pipelines.NAME.realtime":
			at["sum"] = "clicks"
		case step == "source":
			at = parsed(p.source(steps[i+1])).(object)
			parentOf(root, steps[:i+1])[step] = at
		}
	}
	if slices.Contains([]string{"addresses", "url"}, p.key().Name) && len(steps) == 3 {
		delete(at, "address")
	}
	at[p.key().Name] = value
	document, err := json.Marshal(root)
	if err != nil {
		t.Fatal(err)
	}
	return string(document), strings.Join(steps, ".")
}

func parentOf(root object, path []string) object {
	for _, step := range path[:len(path)-1] {
		root = root[step].(object)
	}
	return root
}

// source returns a source of the type that has the key.
func (p place) source(key string) string {
	in := func(group string) bool { return keys.Find(keys.Group(group), key, "") != nil }
	switch {
	case slices.Contains(p.path, "realtime") && in("events"):
		return "{kafka: events}"
	case key == "query":
		return "{database: 'postgres://host/db'}"
	case in("database"):
		return "{database: 'postgres://host/db', table: users}"
	case in("http"):
		return "{http: 'https://host/users'}"
	}
	return "{file: 'lake/dt=*'}"
}

// The loader panics at a key that it reads and that is not described, and at one that is described and has no field.
func TestEveryDescribedKeyIsRead(t *testing.T) {
	for _, p := range places() {
		text, path := p.config(t, [][]string{{"wrong for any key"}})
		_, err := parse(text, nil)
		if err == nil || !strings.Contains(err.Error(), " "+path+": expected ") && !strings.Contains(err.Error(), " "+path+": write ") {
			t.Errorf("%s in %s: got %v", p, p.owner, err)
		}
		if p.key().Text == "" {
			t.Errorf("%s has no text", p)
		}
	}
}

func TestSecretKeysReachNeitherRunsNorMessages(t *testing.T) {
	const secret = "hunter2"
	for _, p := range places() {
		if !p.key().Secret {
			continue
		}
		for _, value := range []any{"https://u:" + secret + "@h/x", "postgres://u:" + secret + "@h/x", object{"A": secret}} {
			text, _ := p.config(t, value)
			c, err := parse(text, nil)
			if err != nil {
				equal(t, strings.Contains(err.Error(), secret), false)
				continue
			}
			pipeline, _ := c.Given(anyName)
			recorded, err := json.Marshal(pipeline)
			if err != nil || strings.Contains(string(recorded), secret) {
				t.Errorf("%s: %s, %v", p, recorded, err)
			}
		}
	}
}

// Some code outside the loader needs a default too.
func TestSpecHasTheDescribedDefaults(t *testing.T) {
	want := spec.Default("users")
	got := usersPipeline(t, users(), nil)
	equal(t, got.Source.Marker, want.Source.Marker)
	equal(t, got.Wait, want.Wait)
	equal(t, got.Validate, want.Validate)
	equal(t, got.Keep, want.Keep)

	got = usersPipeline(t, users("kind: tags", "tags: genres"), nil)
	equal(t, got.Sync.Reconcile.Schedule.Cron, spec.DefaultReconcileCron)

	serving, _ := mustParse(t, pipelineWith(nil, "kind: lists", "source: {file: a.csv}", "item: i", "score: s"), nil).ServingOutline()
	scene := serving.Scenes[spec.DefaultScene]
	equal(t, scene.Control, spec.DefaultControl())
	equal(t, scene.Recall, []spec.Recall{{Pipeline: "users", Kind: spec.Lists, Quota: spec.DefaultQuota, Weight: spec.DefaultWeight}})
}

func TestHintsFollowFromTheDescription(t *testing.T) {
	checkMistakes(t, []mistake{
		{users() + "redis: local", 7, `it belongs under "connections"`},
		{users("jitter: 5m"), 4, `it belongs under "schedule"`},
		{users("connection: redis"), 4, `it belongs under "source" or "target"`},
		{users("column: {age: int64}"), 4, `did you mean "columns"?`},
		{users("retention: 1h"), 4, `it belongs under "keep"`},
		{users("keep: {retention: 1h}"), 4, "applies only to kind vectors, not to features"},
	})
}

func TestAnUnsetVariableIsNotTakenForAColumn(t *testing.T) {
	c := mustParse(t, users("select: [age]", `validate: {allow_constant: "${COLUMN}"}`), nil)
	wantOne(t, c.Unset(), 5, "COLUMN is not set")
}

func TestAnUnsetVariableIsNotTakenForAKindOfConnection(t *testing.T) {
	c := mustParse(t, `{ledger: books, connections: {temporal: local, books: {kind: "${KIND}", address: "h:1"}}}`, nil)
	wantOne(t, c.Unset(), 1, "KIND is not set")
	if _, err := c.Redis("books"); err == nil || !strings.Contains(err.Error(), "KIND is not set") {
		t.Errorf("got %v", err)
	}
}
