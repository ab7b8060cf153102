package spec

import "time"

// Serving is the `serving:` section, with every default filled in and without its secrets.
// A pipeline or a column that is empty is not used.
type Serving struct {
	User User
	Item Item
	// Rules names the pipeline whose rules apply.
	Rules string
	// Scenes is empty where no pipeline can recall anything.
	Scenes map[string]Scene

	// Deadline is how long a recommendation may take, and Stages divides it.
	Deadline time.Duration
	Stages   Stages
	// Explain lets every caller ask for explanations.
	Explain bool
	// Step is the step of the ladder that an operator has forced, or empty.
	Step   string
	Cache  Cache
	Limits Limits
	// State is the absolute path of the directory that keeps the last rules and fallback lists.
	State   string
	Pumpkin Pumpkin
}

// DefaultScene is the scene of a request that names none.
const DefaultScene = "default"

// User names the users' features pipeline, and its columns.
type User struct {
	Features string
	// Tags is what the user likes, Seen the ids of what they have seen, and Segment the name of their list.
	Tags, Vector, Seen, Segment string
}

// Item names the items' features pipeline, and its columns.
type Item struct {
	Features         string
	Author, Category string
	// An item counts as fresh for so long after the time in the column Published.
	Published string
	Fresh     time.Duration
	// Index names the tags pipelines whose deletions hold for every source.
	Index []string
	// Indexed also drops an item that is in none of them.
	Indexed bool
}

// Scene is one place where recommendations are shown.
type Scene struct {
	Name string
	// Recall is in the config's order.
	Recall []Recall
	Rank   Rank
	// Shares has each category's target share of the items shown, from 0 to 1.
	Shares    map[string]float64
	Control   Control
	Diversity Diversity
}

// Recall is one source of candidates.
type Recall struct {
	Pipeline string
	// Kind is Tags, Vectors or Lists.
	Kind Kind
	// Quota is how many of its candidates are ranked.
	Quota int
	// Weight is its part in the recall score.
	Weight float64
	// By is the user's column that names which lists to read, where the pipeline groups them.
	By string
	// OrderBy is a column of a tags pipeline. Of equal matches, the highest comes first.
	OrderBy string
}

// Rank sets at most one of Linear, Model and URL. With none, items are ordered by recall score.
type Rank struct {
	// Linear has a weight for each feature.
	Linear map[string]float64
	// Model is the registry. Only its File, Root and Marker are set.
	Model Source
	// URL is a prediction server, which is sent Features. It and Headers may hold secrets.
	URL      string
	Headers  map[string]string
	Features []string
}

// IsZero reports whether the scene has no ranker.
func (r Rank) IsZero() bool { return r.Linear == nil && r.Model.File == "" && r.URL == "" }

// Diversity is the most items of one category, and of one author, on a page. Zero is no limit.
type Diversity struct {
	Category, Author int
}

// Stages has each stage's share of the deadline. They add up to at most 1, and blending has the rest.
type Stages struct {
	User, Recall, Filter, Rank float64
}

// Cache sizes a process's caches.
type Cache struct {
	// Bytes is for all of them together. Zero turns them off.
	Bytes int64
	// TTL is for what a version fixes, and EventsTTL for item features that events change.
	TTL, EventsTTL time.Duration
	// Warm is the longest that a new version waits for its hot keys to be loaded.
	Warm time.Duration
}

// Limits bounds a process's load. A rate of zero is no limit.
type Limits struct {
	// Requests is how many recommendations are worked on at once, and Rate how many each second.
	Requests int
	Rate     float64
	// StoreCalls is how many reads may be in flight to one store, and StoreRate how many keys or searches each second.
	StoreCalls int
	StoreRate  float64
}

// Pumpkin is the last step of the ladder, and the program that goes in front.
type Pumpkin struct {
	// Fixed is the end of the chain.
	Fixed []FixedItem
	// Picks names a lists pipeline of editorial picks.
	Picks string
	// Timeout is how long feeder-pumpkin waits for feeder-serve.
	Timeout time.Duration
	// Share is the part of real traffic that it answers itself, from 0 to 1.
	Share float64
	// Refresh is how often it asks for new lists and rules, and Check how often it checks itself.
	Refresh, Check time.Duration
}

// FixedItem is an entry of the fixed list. Its author may be empty.
type FixedItem struct {
	ID, Author string
}

// The quota and weight of a source of candidates that no scene names.
const (
	DefaultQuota  = 200
	DefaultWeight = 1.0
)

// Control has the gains of the controller that holds a category's share, and the bound on its bonus.
//
// A bonus counts doublings of rank, so that it does not depend on the scale of the scores. On a page
// of n, a bonus of b is the gap between the scores at ranks n/2^b and n*2^b. The gains apply once
// for each batch of items shown, to the shortfall divided by sqrt(target * (1 - target)).
type Control struct {
	P, I, D  float64
	MaxBonus float64
}

// DefaultControl returns the gains of a scene that sets none.
// D is zero because a share answers its bonus at once, so a derivative would add only noise.
func DefaultControl() Control { return Control{P: 0.2, I: 0.4, MaxBonus: 10} }
