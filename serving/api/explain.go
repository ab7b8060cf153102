package api

// Explanation is the funnel of one request.
type Explanation struct {
	// UserFound says whether the user has features.
	UserFound bool `json:"user_found"`
	// Stages are in the order in which they ran.
	Stages  []StageReport  `json:"stages"`
	Sources []SourceReport `json:"sources"`
	// Dropped counts the candidates that each filter took out.
	Dropped map[Drop]int `json:"dropped"`
	// Items follows the page.
	Items []ItemReport `json:"items"`
}

// Stage is a part of the funnel.
type Stage string

// The stages.
const (
	StageUser   Stage = "user"
	StageRecall Stage = "recall"
	StageFilter Stage = "filter"
	StageRank   Stage = "rank"
	StageBlend  Stage = "blend"
	StagePage   Stage = "page"
)

// StageReport is how many candidates a stage left, and how long it took.
type StageReport struct {
	Stage        Stage   `json:"stage"`
	Count        int     `json:"count"`
	Milliseconds float64 `json:"ms"`
}

// SourceReport is what one source gave. Asked includes the over-fetch, and Kept is what went on to be ranked.
type SourceReport struct {
	Source       string  `json:"source"`
	Version      string  `json:"version,omitempty"`
	Quota        int     `json:"quota"`
	Asked        int     `json:"asked"`
	Recalled     int     `json:"recalled"`
	Kept         int     `json:"kept"`
	Milliseconds float64 `json:"ms"`
	// Skipped says why it gave nothing.
	Skipped string `json:"skipped,omitempty"`
}

// ItemReport is how an item came by its score.
type ItemReport struct {
	ID string `json:"id"`
	// Sources has the item's own score in each source that recalled it.
	Sources map[string]float64 `json:"sources"`
	Recall  float64            `json:"recall"`
	Rank    float64            `json:"rank"`
	// Boost and Bonus are what rules and shares added to Rank.
	Boost float64 `json:"boost,omitempty"`
	Bonus float64 `json:"bonus,omitempty"`
}

// Drop is why an item is not on a page.
type Drop string

// The reasons, in the order of the funnel.
const (
	NotRecalled   Drop = "not_recalled"
	Blocked       Drop = "blocked"
	Excluded      Drop = "excluded"
	Seen          Drop = "seen"
	Shown         Drop = "shown"
	Deleted       Drop = "deleted"
	BlockedAuthor Drop = "blocked_author"
	UnknownAuthor Drop = "unknown_author"
	Filtered      Drop = "filtered"
	OverQuota     Drop = "over_quota"
	Outscored     Drop = "outscored"
	TooAlike      Drop = "diversity"
	// Returned is the verdict on an item that is on the page after all.
	Returned Drop = "returned"
)

// Stage returns the stage that drops an item for this reason.
func (d Drop) Stage() Stage {
	switch d {
	case NotRecalled, OverQuota:
		return StageRecall
	case Outscored:
		return StageRank
	case TooAlike:
		return StageBlend
	case Returned:
		return StagePage
	default:
		return StageFilter
	}
}

// Verdict names the stage that dropped an item, and why.
type Verdict struct {
	Stage  Stage `json:"stage"`
	Reason Drop  `json:"reason"`
}
