package funnel

import (
	"context"
	"errors"

	"feeder/serving/api"
	"feeder/serving/data"
	"feeder/serving/rank"
)

// Job is one request's candidates, to be ranked for a scene.
type Job struct {
	Scene string
	// Items is the version that the items' rows are from. It is zero where there are no item features.
	Items data.Ref
	Input rank.Input
}

// Ranker scores candidates, in this process or another.
type Ranker interface {
	Rank(ctx context.Context, job *Job) (rank.Result, error)
}

// TroubleError is an error in words that a client may see.
type TroubleError string

func (t TroubleError) Error() string { return string(t) }

// GoneError is the trouble of a ranker that finds the job's version retired.
type GoneError struct{ TroubleError }

func (g GoneError) Unwrap() error { return g.TroubleError }

// Words says why a Ranker failed, in words that a client may see.
func Words(err error) string {
	if _, plain := errors.AsType[TroubleError](err); plain || errors.Is(err, rank.ErrUnfit) {
		return err.Error()
	}
	return data.Trouble(err)
}

// rank scores the kept candidates. Without features or a model, their recall scores stand.
func (r *run) rank(ctx context.Context) {
	r.stage(ctx, api.StageRank, func(ctx context.Context) int {
		for _, c := range r.kept {
			c.rank = c.recall
			if c.row == nil && r.Item.Features != "" {
				r.answer.Unread++
			}
		}
		if r.scene.Rank.IsZero() || r.unranked || len(r.kept) == 0 {
			return 0
		}
		ctx, cancel := context.WithDeadline(ctx, r.ends.rank)
		defer cancel()
		result, err := r.Ranker.Rank(ctx, r.job())
		if err != nil {
			_, r.gone = errors.AsType[GoneError](err)
			r.degrade(api.Unranked, "ranker: "+Words(err))
			return 0
		}
		for i, c := range r.kept {
			c.rank = result.Scores[i]
		}
		r.answer.Response.Model, r.answer.Ranked = result.Model, result
		return len(r.kept)
	})
}

func (r *run) job() *Job {
	job := &Job{Scene: r.scene.Name, Input: rank.Input{UserID: r.Request.User, Sources: r.scene.names, Items: make([]rank.Item, len(r.kept))}}
	if v := r.user.version; v != nil {
		job.Input.User = rank.Row{Schema: v.Schema, Values: r.user.row, Vector: v.Catalog.Vector}
	}
	if v := r.pins[r.Item.Features].Version; v != nil {
		job.Items, job.Input.ItemSchema, job.Input.ItemVector = v.Ref, v.Schema, v.Catalog.Vector
	}
	for i, c := range r.kept {
		job.Input.Items[i] = rank.Item{ID: c.id, Recall: c.recall, Scores: c.scores, Values: c.row}
	}
	return job
}
