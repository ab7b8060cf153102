package rpc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/serving/data"
	"feeder/serving/funnel"
	"feeder/serving/peers"
	"feeder/serving/rank"
)

// rankRequest has the user's row, which events may change at any moment, but no item's: the ranker has a cache of those.
type rankRequest struct {
	Scene      string
	Items      data.Ref
	UserID     string
	UserSchema record.Schema
	UserVector spec.Vector
	User       []record.Value
	Sources    []string
	IDs        []string
	// Scores has, for each id, its recall score and then its score in each source.
	Scores []float64
}

type rankReply struct {
	Result rank.Result
	// Trouble says why there is no result.
	Trouble string
	// Gone says that the items' version has been retired.
	Gone bool
}

// Ranker is the blender's side of the ranker role.
type Ranker struct {
	Replicas *peers.Group
}

// Rank implements funnel.Ranker.
func (r Ranker) Rank(ctx context.Context, job *funnel.Job) (rank.Result, error) {
	in := &job.Input
	request := rankRequest{
		Scene: job.Scene, Items: job.Items, UserID: in.UserID, UserSchema: in.User.Schema, UserVector: in.User.Vector, User: in.User.Values,
		Sources: in.Sources, IDs: make([]string, len(in.Items)), Scores: make([]float64, 0, len(in.Items)*(1+len(in.Sources))),
	}
	for i, item := range in.Items {
		request.IDs[i], request.Scores = item.ID, append(append(request.Scores, item.Recall), item.Scores...)
	}
	reply, err := call[rankReply](ctx, r.Replicas, RankPath, request)
	switch {
	case err != nil:
	case reply.Gone:
		err = funnel.GoneError{TroubleError: funnel.TroubleError(reply.Trouble)}
	case reply.Trouble != "":
		err = funnel.TroubleError(reply.Trouble)
	case len(reply.Result.Scores) != len(in.Items):
		err = fmt.Errorf("%d items were sent, and %d scored", len(in.Items), len(reply.Result.Scores))
	}
	return reply.Result, err
}

// ServeRanker is the ranker role.
func ServeRanker(reader *data.Reader, rankers funnel.Ranker, deadline time.Duration) http.HandlerFunc {
	return handle(deadline, func(ctx context.Context, request rankRequest) (reply rankReply) {
		job, err := request.job(ctx, reader)
		if err == nil {
			reply.Result, err = rankers.Rank(ctx, job)
		}
		if err != nil {
			reply.Trouble = funnel.Words(err)
			_, reply.Gone = errors.AsType[funnel.GoneError](err)
		}
		return reply
	})
}

func (q rankRequest) job(ctx context.Context, reader *data.Reader) (*funnel.Job, error) {
	width := 1 + len(q.Sources)
	if len(q.Scores) != width*len(q.IDs) || len(q.User) != 0 && len(q.User) != len(q.UserSchema) {
		return nil, funnel.TroubleError("the call is malformed")
	}
	user := rank.Row{Schema: q.UserSchema, Values: q.User, Vector: q.UserVector}
	in := rank.Input{UserID: q.UserID, User: user, Sources: q.Sources, Items: make([]rank.Item, len(q.IDs))}
	rows := make([][]record.Value, len(q.IDs))
	if q.Items.Pipeline != "" {
		v, err := reader.At(ctx, q.Items)
		if err == nil {
			in.ItemSchema, in.ItemVector = v.Schema, v.Catalog.Vector
			rows, err = reader.Items(ctx, v, q.IDs)
		}
		if err != nil {
			trouble := funnel.TroubleError(q.Items.Pipeline + ": " + data.Trouble(err))
			if data.IsGone(err) {
				return nil, funnel.GoneError{TroubleError: trouble}
			}
			return nil, trouble
		}
	}
	for i, id := range q.IDs {
		scores := q.Scores[i*width:][:width]
		in.Items[i] = rank.Item{ID: id, Recall: scores[0], Scores: scores[1:], Values: rows[i]}
	}
	return &funnel.Job{Scene: q.Scene, Items: q.Items, Input: in}, nil
}
