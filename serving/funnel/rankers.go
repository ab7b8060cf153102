package funnel

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"feeder/internal/config"
	"feeder/internal/spec"
	"feeder/serving/data"
	"feeder/serving/guard"
	"feeder/serving/rank"
)

// Rankers ranks in this process, with each scene's ranker behind a breaker of its own.
type Rankers map[string]guardedRanker

type guardedRanker struct {
	rank.Ranker
	guard *guard.Guard
}

// NewRankers loads the scenes' models, and follows their registries until ctx ends.
func NewRankers(ctx context.Context, cfg *config.Config, settings spec.Serving, log *slog.Logger) (Rankers, error) {
	rankers := Rankers{}
	for name, scene := range settings.Scenes {
		if scene.Rank.IsZero() {
			continue
		}
		ranker, err := rank.New(ctx, cfg, scene, log)
		if err != nil {
			return nil, err
		}
		rankers[name] = guardedRanker{ranker, guard.New(guard.Settings{
			Name: "model/" + name, MinTimeout: data.MinTimeout(settings.Deadline),
			Harmless: func(err error) bool { return errors.Is(err, rank.ErrUnfit) },
			OnChange: func(open bool, cause error) {
				if open {
					log.Error("a ranker is down, and is left alone for a while", "scene", name, "error", cause)
				} else {
					log.Info("a ranker is back", "scene", name)
				}
			},
		})}
	}
	return rankers, nil
}

// Rank implements Ranker.
func (r Rankers) Rank(ctx context.Context, job *Job) (result rank.Result, err error) {
	ranker, ok := r[job.Scene]
	if !ok {
		return result, TroubleError(fmt.Sprintf("the scene %q has none in this process's config", job.Scene))
	}
	err = ranker.guard.Do(ctx, 1, func(ctx context.Context) (err error) {
		result, err = ranker.Rank(ctx, &job.Input)
		return err
	})
	return result, err
}

// Guards reports on the breakers.
func (r Rankers) Guards() []guard.Stats {
	var stats []guard.Stats
	for _, ranker := range r {
		stats = append(stats, ranker.guard.Stats())
	}
	return stats
}
