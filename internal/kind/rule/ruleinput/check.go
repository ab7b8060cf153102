package ruleinput

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"feeder/internal/kind/rule"
	"feeder/internal/record"
)

// Checked returns a rule in the one spelling of all that mean the same, or else says what is wrong with it.
func Checked(r rule.Rule) (rule.Rule, error) {
	r = normal(r)
	if f := check(r); f != nil {
		return r, fmt.Errorf("rule %.80q: %s %s", r.ID, f.field, f.problem)
	}
	return r, nil
}

// normal gives rules that mean the same one spelling.
func normal(r rule.Rule) rule.Rule {
	if r.Deleted {
		return rule.Rule{ID: r.ID, UpdatedAt: r.UpdatedAt.UTC(), Version: r.Version, Deleted: true}
	}
	r.UpdatedAt, r.StartsAt, r.EndsAt = r.UpdatedAt.UTC(), r.StartsAt.UTC(), r.EndsAt.UTC()
	return r
}

// flaw is what is wrong with one field of a rule.
type flaw struct{ field, problem string }

const isMissing = "is missing"

// check returns the first flaw of a normal rule, or nil.
func check(r rule.Rule) *flaw {
	texts := [...]struct{ name, text string }{{"id", r.ID}, {"item", r.Item}, {"author", r.Author}, {"scene", r.Scene}, {"group", r.Group}}
	for _, f := range texts {
		if len(f.text) > record.MaxKeyBytes || !utf8.ValidString(f.text) {
			return &flaw{f.name, fmt.Sprintf("is not UTF-8 text of at most %d bytes", record.MaxKeyBytes)}
		}
	}
	for i, t := range [...]time.Time{r.UpdatedAt, r.StartsAt, r.EndsAt} {
		if year := t.Year(); year < 1 || year > lastYear {
			return &flaw{[...]string{"updated_at", "starts_at", "ends_at"}[i], "is not in the years 1 to 9999"}
		}
	}
	switch {
	case r.ID == "":
		return &flaw{"id", isMissing}
	case r.UpdatedAt.IsZero():
		return &flaw{"updated_at", isMissing}
	case r.Deleted:
		return nil
	}
	return checkAction(r)
}

const lastYear = 9999

func checkAction(r rule.Rule) *flaw {
	switch {
	case r.Action == "":
		return &flaw{"action", isMissing}
	case !known(r.Action):
		return &flaw{"action", fmt.Sprintf("%.80q is not block, block_author, pin, insert or boost", r.Action)}
	case r.Action == rule.BlockAuthor && r.Author == "":
		return &flaw{"author", isMissing}
	case r.Action != rule.BlockAuthor && r.Item == "":
		return &flaw{"item", isMissing}
	case r.Position < 0 || r.Action == rule.Insert && r.Position == 0:
		return &flaw{"position", "must be 1 or more"}
	case math.IsNaN(r.Boost) || math.IsInf(r.Boost, 0):
		return &flaw{"boost", "must be a finite number"}
	case r.GroupSize < 0:
		return &flaw{"group_size", "must be 1 or more"}
	}
	return nil
}

func known(a rule.Action) bool {
	return a == rule.Block || a == rule.BlockAuthor || a == rule.Pin || a == rule.Insert || a == rule.Boost
}
