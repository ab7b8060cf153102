package config_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"feeder/internal/spec"
)

func reference(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// declaredKeys returns the keys of every keys{...} literal in the package.
func declaredKeys(t *testing.T) []string {
	t.Helper()
	var keys []string
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(file) {
			if literal, ok := n.(*ast.CompositeLit); ok && fmt.Sprint(literal.Type) == "keys" {
				for _, element := range literal.Elts {
					key, _ := strconv.Unquote(element.(*ast.KeyValueExpr).Key.(*ast.BasicLit).Value)
					keys = append(keys, key)
				}
			}
		}
	}
	return keys
}

func TestReferenceListsEveryKey(t *testing.T) {
	page, keys := reference(t), declaredKeys(t)
	if len(keys) < 50 {
		t.Fatalf("found only %d keys in the source", len(keys))
	}
	for _, key := range keys {
		if !regexp.MustCompile("(?m)^\\|[^|]*[`.]" + key + "[`.]").MatchString(page) {
			t.Errorf("docs/config.md has no table row for %q", key)
		}
	}
}

func TestReferenceHasTheDefaultBudgets(t *testing.T) {
	page := reference(t)
	short := func(d time.Duration) string {
		return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
	}
	for _, kind := range []spec.Kind{spec.Features, spec.Tags, spec.Vectors, spec.Rules} {
		var table strings.Builder
		fmt.Fprintf(&table, "| Step of `%s` | `attempt` | `stall` | `total` | `attempts` | `backoff` | `max_backoff` |\n%s|\n", kind, strings.Repeat("|---", 7))
		for _, step := range kind.Steps() {
			b := spec.Pipeline{Kind: kind}.BudgetFor(step)
			attempts := "no limit"
			if b.Attempts > 0 {
				attempts = fmt.Sprint(b.Attempts)
			}
			fmt.Fprintf(&table, "| `%s` | %s | %s | %s | %s | %s | %s |\n",
				step, short(b.Attempt), short(b.Stall), short(b.Total), attempts, short(b.Backoff), short(b.MaxBackoff))
		}
		if !strings.Contains(page, table.String()) {
			t.Errorf("docs/config.md lacks the table\n%s", &table)
		}
	}
}

func TestReferenceExamplesLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(reference(t), -1)
	if len(examples) == 0 {
		t.Fatal("docs/config.md has no examples")
	}
	for _, example := range examples {
		if _, err := parse(example[1], nil); err != nil {
			t.Errorf("%s\n%v", example[1], err)
		}
	}
}
