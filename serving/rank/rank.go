// Package rank scores a request's candidates: by a linear formula, by a tree model from a registry,
// or by asking a prediction server. It reads no store; the caller brings the features.
package rank

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"feeder/internal/blob/resolve"
	"feeder/internal/config"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// ErrUnfit means that the features satisfy no model, or not the formula. An error that wraps it
// is fit for a client to read. Any other error may hold an address.
var ErrUnfit = errors.New("cannot rank")

// Row is one entity's features.
type Row struct {
	// Schema is empty where the features are not configured or were never published.
	Schema record.Schema
	// Values is nil where the entity was not found.
	Values []record.Value
	// Vector is what the features' version declares of its embeddings.
	Vector spec.Vector
}

// Input is one request's candidates.
type Input struct {
	UserID     string
	User       Row
	ItemSchema record.Schema
	// ItemVector is to the items what User.Vector is to the user.
	ItemVector spec.Vector
	// Sources names the scene's pipelines.
	Sources []string
	Items   []Item
}

// Item is a candidate.
type Item struct {
	ID     string
	Recall float64
	// Scores follows Input.Sources, with NaN where a source did not recall the item.
	Scores []float64
	// Values follows Input.ItemSchema, and is nil where the item was not found.
	Values []record.Value
}

// Result is what a Ranker made of an Input.
type Result struct {
	// Scores are finite, and follow Input.Items.
	Scores []float64
	// Model is "linear", "remote", or a version's name in the registry.
	Model string
	// ModelTime is when a registry's model was written, and zero for the others.
	ModelTime time.Time
	// Cells is how many feature values were asked for, and Missing how many of them were missing.
	Cells, Missing int
}

// Ranker is used concurrently. It neither changes nor keeps its Input.
type Ranker interface {
	Rank(ctx context.Context, in *Input) (Result, error)
}

// New returns the scene's ranker, or nil if it has none. A registry is loaded before New returns
// and watched until ctx ends; one that is empty or broken is no error here.
func New(ctx context.Context, cfg *config.Config, scene spec.Scene, log *slog.Logger) (Ranker, error) {
	switch {
	case scene.Rank.Linear != nil:
		return newLinear(scene.Rank.Linear)
	case scene.Rank.URL != "":
		return newRemote(ctx, scene.Rank)
	case scene.Rank.Model.File != "":
		store, err := resolve.Store(cfg, scene.Rank.Model.File, scene.Rank.Model.Connection)
		if err != nil {
			return nil, err
		}
		return newRegistry(ctx, store, scene, log)
	default:
		return nil, nil
	}
}

// maxScore leaves room for what blending adds to a score.
const maxScore = 1e300

func makeFinite(scores []float64) {
	for i, score := range scores {
		if math.IsNaN(score) {
			scores[i] = 0
		} else if math.Abs(score) > maxScore {
			scores[i] = math.Copysign(maxScore, score)
		}
	}
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
