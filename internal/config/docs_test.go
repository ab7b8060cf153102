package config_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"feeder/internal/spec"
)

func reference(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/reference/config.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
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
			t.Errorf("docs/reference/config.md lacks the table\n%s", &table)
		}
	}
}

func TestReferenceExamplesLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(reference(t), -1)
	if len(examples) == 0 {
		t.Fatal("docs/reference/config.md has no examples")
	}
	for _, example := range examples {
		if _, err := parse(example[1], nil); err != nil {
			t.Errorf("%s\n%v", example[1], err)
		}
	}
}
