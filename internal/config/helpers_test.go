package config_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/spec"
)

type vars map[string]string

func (v vars) lookup(name string) (string, bool) {
	value, ok := v[name]
	return value, ok
}

func parse(text string, env vars) (*config.Config, error) {
	return config.Parse("/etc/feeder/feeder.yaml", []byte(text), env.lookup)
}

func mustParse(t *testing.T, text string, env vars) *config.Config {
	t.Helper()
	c, err := parse(text, env)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// users returns a config whose pipeline has the given settings from line 4 on, and then the required ones that they lack.
func users(settings ...string) string {
	return pipelineWith(settings, "kind: features", "source: {file: users.csv}", "key: id")
}

func pipelineWith(settings []string, defaults ...string) string {
	for _, required := range defaults {
		key, _, _ := strings.Cut(required, " ")
		if !strings.Contains("\n"+strings.Join(settings, "\n"), "\n"+key) {
			settings = append(settings, required)
		}
	}
	return "connections: local\npipelines:\n  users:\n    " + strings.Join(settings, "\n    ") + "\n"
}

// connections returns a config with the given connections from line 2 on.
func connections(entries ...string) string {
	return "connections:\n  " + strings.Join(entries, "\n  ") + "\n"
}

func usersPipeline(t *testing.T, text string, env vars) spec.Pipeline {
	t.Helper()
	p, err := mustParse(t, text, env).Pipeline("users")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func problemsOf(t *testing.T, err error) config.Problems {
	t.Helper()
	problems, ok := errors.AsType[config.Problems](err)
	if !ok || fault.KindOf(err) != fault.Config {
		t.Fatalf("got %v of kind %q, want Problems of kind Config", err, fault.KindOf(err))
	}
	return problems
}

func wantOne(t *testing.T, problems config.Problems, line int, message string) {
	t.Helper()
	if len(problems) != 1 || problems[0].Line != line || !strings.Contains(problems[0].Message, message) {
		t.Errorf("got:\n%v\nwant one problem, on line %d, with: %s", problems, line, message)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	secrets := cmp.Transformer("Reveal", config.Secret.Reveal)
	if diff := cmp.Diff(want, got, secrets); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
