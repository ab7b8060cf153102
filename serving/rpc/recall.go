package rpc

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"feeder/serving/peers"
	"feeder/serving/recall"
)

// Candidates is the blender's side of the candidates role.
type Candidates struct {
	Replicas *peers.Group
}

// Recall implements funnel.Recaller.
func (c Candidates) Recall(ctx context.Context, asks []recall.Ask) ([]recall.Found, error) {
	found, err := call[[]recall.Found](ctx, c.Replicas, RecallPath, asks)
	if err == nil && len(found) != len(asks) {
		err = fmt.Errorf("%d sources were asked, and %d answered", len(asks), len(found))
	}
	return found, err
}

// ServeCandidates is the candidates role.
func ServeCandidates(local recall.Local, deadline time.Duration) http.HandlerFunc {
	return handle(deadline, local.Ask)
}
