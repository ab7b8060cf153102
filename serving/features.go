package serving

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"feeder/internal/dataset"
	"feeder/internal/featureapi"
)

const (
	maxRequestBytes = 1 << 20
	maxKeys         = 10_000
)

func (s *Server) features(w http.ResponseWriter, r *http.Request) {
	request, status, err := decodeRequest(w, r)
	if err != nil {
		refuse(w, status, err.Error())
		return
	}
	name := cmp.Or(request.Pipeline, s.usual)
	p, ok := s.pipelines[name]
	if choices := "one of " + strings.Join(s.names, ", "); name == "" {
		refuse(w, http.StatusBadRequest, "pipeline: name "+choices)
		return
	} else if !ok {
		refuse(w, http.StatusNotFound, fmt.Sprintf("pipeline: %q is not %s", name, choices))
		return
	}
	keys := make([]string, len(request.Keys))
	for i, key := range request.Keys {
		keys[i] = string(key)
	}

	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	switch response, err := featureapi.Answer(ctx, p.Pipeline, p.view, keys); {
	case errors.Is(err, dataset.ErrNothingLive):
		refuse(w, http.StatusServiceUnavailable, name+": "+err.Error())
	case err != nil:
		s.unavailable(w, name, err)
	default:
		reply(w, http.StatusOK, response)
	}
}

func decodeRequest(w http.ResponseWriter, r *http.Request) (request featureapi.Request, status int, err error) {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&request)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return request, http.StatusRequestEntityTooLarge, fmt.Errorf("the request is over %d bytes", maxRequestBytes)
	}
	const example = `send an object such as {"pipeline":"users","keys":["7"]}`
	switch mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); {
	case ok && mistyped.Field != "":
		err = fmt.Errorf("%s: cannot be a JSON %s; %s", mistyped.Field, mistyped.Value, example)
	case ok || err == nil && decoder.More():
		err = errors.New(example)
	case err != nil:
		err = fmt.Errorf("%w; %s", err, example)
	case request.Keys == nil:
		err = errors.New("keys: is missing; " + example)
	case len(request.Keys) > maxKeys:
		err = fmt.Errorf("keys: has %d entries, and the limit is %d", len(request.Keys), maxKeys)
	}
	return request, http.StatusBadRequest, err
}
