// Package api is the wire format of POST /v1/recommend, for feeder-serve, the pumpkin and their clients.
// It links no store client.
package api

// Path is where the API is served.
const Path = "/v1/recommend"

// Request asks for one page of recommendations.
type Request struct {
	// User is empty for a visitor.
	User  string `json:"user,omitempty"`
	Count int    `json:"count,omitempty"`
	// Page is the NextPage of the answer before.
	Page  string `json:"page,omitempty"`
	Scene string `json:"scene,omitempty"`
	// Segment names the popular list of a user whose features name none, or cannot be read.
	Segment string   `json:"segment,omitempty"`
	Filters Filters  `json:"filters,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	Explain bool     `json:"explain,omitempty"`
	WhyNot  []string `json:"why_not,omitempty"`
}

// Response is one page.
type Response struct {
	Items []Item `json:"items"`
	// NextPage is empty at the end of the feed.
	NextPage string `json:"next_page"`
	Step     Step   `json:"step"`
	// Reasons says why the step is not Normal, and Notes what was left out although nothing is down.
	Reasons []string `json:"reasons,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Versions has, by pipeline, each version that the answer was made from.
	Versions map[string]string `json:"versions"`
	// Model is the version of the model that ranked it.
	Model string `json:"model,omitempty"`
	// RulesAge is how many seconds ago the rules were last known to be current. It is nil where none apply.
	RulesAge *float64     `json:"rules_age_seconds"`
	Explain  *Explanation `json:"explain,omitempty"`
	// WhyNot has a verdict for each id of the request's WhyNot.
	WhyNot map[string]Verdict `json:"why_not,omitempty"`
}

// Item is a place on a page.
type Item struct {
	ID    string  `json:"id"`
	Score float64 `json:"score"`
	// Source is the pipeline that placed the item highest, or one of the constants below.
	Source string `json:"source"`
}

// The sources that are no pipeline.
const (
	SourcePin       = "pin"
	SourceInsert    = "insert"
	SourceEmergency = "fallback:vectors"
	SourceSegment   = "fallback:segment"
	SourcePopular   = "fallback:popular"
	SourcePicks     = "fallback:picks"
	SourceFixed     = "fallback:fixed"
)

// Failure is the body of every answer that is not a 200.
type Failure struct {
	Error string `json:"error"`
}
