// Package rules keeps editorial rules in Redis: it decodes them, orders their changes, reconciles
// them with snapshots and reads them for serving. It alone knows their key layout, which
// docs/rules.md describes.
package rules

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"feeder/internal/record"
)

// Action is what a rule does.
type Action string

// The actions.
const (
	Block       Action = "block"
	BlockAuthor Action = "block_author"
	Pin         Action = "pin"
	Insert      Action = "insert"
	Boost       Action = "boost"
)

// Rule is one state of an editorial rule. A deleted one needs only its id and stamp.
type Rule struct {
	ID string `json:"id"`
	// UpdatedAt and then Version order the states of one id. Together they are its stamp.
	UpdatedAt time.Time `json:"updated_at"`
	Version   int64     `json:"version,omitempty"`

	Action Action `json:"action,omitempty"`
	// Author is set for BlockAuthor, and Item for the other actions.
	Item   string `json:"item,omitempty"`
	Author string `json:"author,omitempty"`
	// Position counts from 1. A pin may have none.
	Position int     `json:"position,omitempty"`
	Boost    float64 `json:"boost,omitempty"`

	// Scene is empty for every scene.
	Scene    string    `json:"scene,omitempty"`
	StartsAt time.Time `json:"starts_at,omitzero"`
	// EndsAt is exclusive.
	EndsAt time.Time `json:"ends_at,omitzero"`

	// Group names rules that take effect together: if GroupSize is set, once there are so many.
	Group     string `json:"group,omitempty"`
	GroupSize int    `json:"group_size,omitempty"`

	Deleted bool `json:"deleted,omitempty"`
}

// ActiveAt reports whether the rule applies to a scene at a time.
func (r Rule) ActiveAt(t time.Time, scene string) bool {
	return !r.Deleted && r.scope().covers(t, scene)
}

// IsTakedown reports whether the rule blocks an item or an author.
func (r Rule) IsTakedown() bool { return !r.Deleted && (r.Action == Block || r.Action == BlockAuthor) }

// scope is where and when a rule applies.
type scope struct {
	scene        string
	starts, ends time.Time
}

func (r Rule) scope() scope { return scope{r.Scene, r.StartsAt, r.EndsAt} }

func (s scope) covers(t time.Time, scene string) bool {
	return (s.scene == "" || s.scene == scene) && !t.Before(s.starts) && (s.ends.IsZero() || t.Before(s.ends))
}

// normal gives rules that mean the same one spelling.
func (r Rule) normal() Rule {
	if r.Deleted {
		return Rule{ID: r.ID, UpdatedAt: r.UpdatedAt.UTC(), Version: r.Version, Deleted: true}
	}
	r.UpdatedAt, r.StartsAt, r.EndsAt = r.UpdatedAt.UTC(), r.StartsAt.UTC(), r.EndsAt.UTC()
	return r
}

// flaw is what is wrong with one field of a rule.
type flaw struct{ field, problem string }

const isMissing = "is missing"

// check returns the first flaw of a normal rule, or nil.
func (r Rule) check() *flaw {
	for _, f := range [...]struct{ name, text string }{{"id", r.ID}, {"item", r.Item}, {"author", r.Author}, {"scene", r.Scene}, {"group", r.Group}} {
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
	return r.checkAction()
}

const lastYear = 9999

func (r Rule) checkAction() *flaw {
	switch {
	case r.Action == "":
		return &flaw{"action", isMissing}
	case !r.Action.known():
		return &flaw{"action", fmt.Sprintf("%.80q is not block, block_author, pin, insert or boost", r.Action)}
	case r.Action == BlockAuthor && r.Author == "":
		return &flaw{"author", isMissing}
	case r.Action != BlockAuthor && r.Item == "":
		return &flaw{"item", isMissing}
	case r.Position < 0 || r.Action == Insert && r.Position == 0:
		return &flaw{"position", "must be 1 or more"}
	case math.IsNaN(r.Boost) || math.IsInf(r.Boost, 0):
		return &flaw{"boost", "must be a finite number"}
	case r.GroupSize < 0:
		return &flaw{"group_size", "must be 1 or more"}
	}
	return nil
}

func (a Action) known() bool {
	return a == Block || a == BlockAuthor || a == Pin || a == Insert || a == Boost
}
