// Package scenes tells publishing and monitoring what the config's scenes need of the pipelines.
// It works from the config, the catalogs and the models' files, and never asks feeder-serve.
package scenes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"feeder/internal/config"
	"feeder/internal/spec"
	"feeder/serving/rank"
)

// inspectTimeout keeps an object store that hangs from holding up a run or a look.
const inspectTimeout = 10 * time.Second

// Readers knows what reads the columns of one pipeline.
type Readers struct {
	serving  spec.Serving
	pipeline string
	// entities are those that the pipeline has the features of.
	entities []rank.Entity
	rankers  map[string]*rank.Needs
}

// ReadersOf reads the scenes' models, if the pipeline has features for them.
func ReadersOf(ctx context.Context, cfg *config.Config, pipeline string) Readers {
	serving, _ := cfg.ServingOutline()
	r := Readers{serving: serving, pipeline: pipeline, entities: entitiesIn(serving, pipeline), rankers: map[string]*rank.Needs{}}
	if len(r.entities) == 0 {
		return r
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	var inspector rank.Inspector
	for name, scene := range serving.Scenes {
		r.rankers[name] = inspector.Inspect(ctx, cfg, scene)
	}
	return r
}

func featuresOf(serving spec.Serving, of rank.Entity) string {
	if of == rank.OfUser {
		return serving.User.Features
	}
	return serving.Item.Features
}

func entitiesIn(serving spec.Serving, pipeline string) []rank.Entity {
	return slices.DeleteFunc([]rank.Entity{rank.OfUser, rank.OfItem}, func(of rank.Entity) bool { return featuresOf(serving, of) != pipeline })
}

func inOrder(scenes map[string]spec.Scene) (sorted []spec.Scene) {
	for _, name := range slices.Sorted(maps.Keys(scenes)) {
		sorted = append(sorted, scenes[name])
	}
	return sorted
}

// Of describes all that reads a column, such as "model v9 of scene home".
func (r Readers) Of(column string) (readers []string) {
	if len(r.serving.Scenes) == 0 {
		return nil
	}
	for _, scene := range inOrder(r.serving.Scenes) {
		for _, part := range slices.Concat(r.inRanker(scene, column), r.inRecall(scene, column), r.inBlending(scene, column)) {
			readers = append(readers, fmt.Sprintf("%s of scene %s", part, scene.Name))
		}
	}
	return append(readers, r.inEveryScene(column)...)
}

func (r Readers) inRanker(scene spec.Scene, column string) (parts []string) {
	needs := r.rankers[scene.Name]
	if needs == nil {
		return nil
	}
	for _, of := range r.entities {
		parts = append(parts, needs.Readers(of, column)...)
	}
	if len(parts) == 0 && needs.Hidden {
		return []string{"perhaps the model (not visible from this worker)"}
	}
	return slices.Compact(parts)
}

func (r Readers) inRecall(scene spec.Scene, column string) (parts []string) {
	user := r.serving.User
	for _, source := range scene.Recall {
		searchesWith := map[spec.Kind]string{spec.Tags: user.Tags, spec.Vectors: user.Vector, spec.Lists: source.By}[source.Kind]
		if source.Pipeline == r.pipeline || user.Features == r.pipeline && searchesWith == column {
			parts = append(parts, "recall from "+source.Pipeline)
		}
	}
	return parts
}

func (r Readers) inBlending(scene spec.Scene, column string) (parts []string) {
	item := r.serving.Item
	if item.Features != r.pipeline {
		return nil
	}
	if column == item.Category && len(scene.Shares) > 0 {
		parts = append(parts, "shares")
	}
	if column == item.Category && scene.Diversity.Category > 0 || column == item.Author && scene.Diversity.Author > 0 {
		parts = append(parts, "diversity")
	}
	return parts
}

func (r Readers) inEveryScene(column string) (readers []string) {
	user, item := r.serving.User, r.serving.Item
	for _, use := range []struct{ pipeline, column, reader string }{
		{user.Features, user.Seen, "the filter of seen items in every scene"},
		{user.Features, cmp.Or(user.Segment, user.Tags), "the choice of a fallback list in every scene"},
		{item.Features, item.Author, "author blocks in every scene"},
		{item.Features, item.Category, "the metrics of categories"},
		{item.Features, item.Published, "the metric of fresh items"},
		{item.Features, column, "any request that filters on it"},
	} {
		if use.pipeline == r.pipeline && use.column == column {
			readers = append(readers, use.reader)
		}
	}
	return readers
}
