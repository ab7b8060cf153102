package rpc

import (
	"bytes"
	"context"
	"encoding/gob"
	"net/http"
	"time"

	"feeder/serving/data"
	"feeder/serving/peers"
)

// Warm waits until every replica has warmed a version. One that fails to only loses its head start.
func Warm(ctx context.Context, groups []*peers.Group, ref data.Ref) {
	var body bytes.Buffer
	_ = gob.NewEncoder(&body).Encode(data.Ref{Pipeline: ref.Pipeline, ID: ref.ID}) // two strings
	for _, group := range groups {
		if ctx.Err() == nil {
			group.All(ctx, peers.Call{Method: http.MethodPost, Path: WarmPath, Body: body.Bytes()})
		}
	}
}

// ServeWarm is the other side of Warm.
func ServeWarm(reader *data.Reader, longest time.Duration) http.HandlerFunc {
	return handle(longest, func(ctx context.Context, ref data.Ref) bool {
		reader.Warmed(ctx, ref)
		return ctx.Err() == nil
	})
}
