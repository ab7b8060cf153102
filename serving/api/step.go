package api

import "slices"

// Step says how degraded an answer is.
type Step string

// The steps of the ladder.
const (
	Normal Step = "normal"
	// Light has fewer candidates and no late re-ranking.
	Light Step = "light"
	// Partial lacks a source of candidates.
	Partial Step = "partial"
	// Emergency has its candidates from the blender's memory.
	Emergency Step = "emergency"
	// Unranked is in the order of recall scores, for lack of features or of a model.
	Unranked Step = "unranked"
	// Pumpkin comes from precomputed lists.
	Pumpkin Step = "pumpkin"
)

// Steps lists the steps from the top down.
func Steps() []Step { return []Step{Normal, Light, Partial, Emergency, Unranked, Pumpkin} }

// Below reports whether s is more degraded than other.
func (s Step) Below(other Step) bool {
	steps := Steps()
	return slices.Index(steps, s) > slices.Index(steps, other)
}
