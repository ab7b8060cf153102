package checks

// Nearest is what an exact scan has found for one sampled vector.
type Nearest struct {
	Key string `json:"key"`
	// Neighbours are the keys of the nearest other vectors, nearest first.
	Neighbours []string `json:"neighbours,omitempty"`
	// Farthest has the bits of the last one's score, a float32 that need not be finite.
	Farthest uint32 `json:"farthest,omitempty"`
}
