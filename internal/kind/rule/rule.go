// Package rule holds editorial rules and the sets that readers ask. It links no store client.
package rule

import "time"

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
	// Doubt says why a takedown lacks the start or the end that its source gave it.
	Doubt string `json:"doubt,omitempty"`

	// Group names rules that take effect together: if GroupSize is set, once there are so many. A takedown does not wait.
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

// Waits reports whether the rule is in force only while its group is complete.
func (r Rule) Waits() bool { return r.Group != "" && !r.IsTakedown() }

// scope is where and when a rule applies.
type scope struct {
	scene        string
	starts, ends time.Time
}

func (r Rule) scope() scope { return scope{r.Scene, r.StartsAt, r.EndsAt} }

func (s scope) covers(t time.Time, scene string) bool {
	return (s.scene == "" || s.scene == scene) && !t.Before(s.starts) && (s.ends.IsZero() || t.Before(s.ends))
}
