package spec

// List holds the settings of a lists pipeline. The pipeline's Key is the columns
// that it groups by, if any, and then the item's.
type List struct {
	Score string `json:"score"`
	// Top is the most items that one list keeps.
	Top int `json:"top"`
}
