// Package rpc carries the blender's calls to the candidates and ranker roles. A call takes
// the deadline, the trace and the pinned versions with it.
package rpc

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net/http"
	"time"

	"feeder/serving/api"
	"feeder/serving/peers"
)

// The roles' routes. Their bodies are gob, and a change that gob cannot bridge takes a new path.
const (
	RecallPath = "/v1/roles/recall"
	RankPath   = "/v1/roles/rank"
	WarmPath   = "/v1/roles/warm"
)

const maxBody = 32 << 20

func call[Reply, Request any](ctx context.Context, group *peers.Group, path string, request Request) (reply Reply, err error) {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(request); err != nil {
		return reply, err
	}
	answer, err := group.Do(ctx, peers.Call{Method: http.MethodPost, Path: path, Body: body.Bytes()})
	if err != nil {
		return reply, err
	}
	if answer.Status != http.StatusOK {
		return reply, fmt.Errorf("%s answered %d %.200s (see: serving.peers)", path, answer.Status, answer.Body)
	}
	return reply, gob.NewDecoder(bytes.NewReader(answer.Body)).Decode(&reply)
}

// handle answers a call within the caller's time, and at most deadline.
func handle[Reply, Request any](deadline time.Duration, answer func(context.Context, Request) Reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		timeout, problem := api.Timeout(r, deadline)
		if problem != nil {
			api.Refuse(w, problem)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		var request Request
		err := gob.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&request)
		if problem, refused := errors.AsType[*api.Problem](err); refused {
			api.Refuse(w, problem)
			return
		}
		if err != nil {
			api.Refuse(w, api.Invalid("body: %s", err))
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		_ = gob.NewEncoder(w).Encode(answer(ctx, request)) // it fails only if the caller has gone
	}
}
