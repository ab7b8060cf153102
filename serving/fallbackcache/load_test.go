package fallbackcache

import (
	"fmt"
	"testing"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/spec"
)

func TestAPollCopiesNoRuleAndNoticesAnotherItem(t *testing.T) {
	inserts := make([]rule.Rule, 5000)
	for i := range inserts {
		inserts[i] = rule.Rule{ID: fmt.Sprint(i), Action: rule.Insert, Item: fmt.Sprint("x", i), Position: 400}
	}
	set := rule.NewSet(inserts)
	c := &Cache{rules: func() *rule.Set { return set }}
	c.plan.Scenes = map[string]spec.Scene{"home": {}, "feed": {}}
	poll := func() string { return c.begin(t.Context()).fingerprint() }
	before := poll()
	if len(before) > 100 || poll() != before {
		t.Errorf("the fingerprint has %d bytes, or changes by itself", len(before))
	}
	inserts[7].EndsAt = time.Unix(1, 0)
	set = rule.NewSet(inserts)
	if poll() == before {
		t.Error("an insert has ended, and the fingerprint is the same")
	}
}
