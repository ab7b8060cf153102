package serving

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"

	"feeder/serving/api"
)

// stepState is the body of /v1/admin/step.
type stepState struct {
	// Step is the one that is forced. Normal forces none.
	Step api.Step `json:"step"`
}

func (s *Server) step(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(stepState{s.ladder.State().Forced}) // it fails only if the client has gone
}

func (s *Server) forceStep(w http.ResponseWriter, request *http.Request) {
	body, problem := api.ReadBody(w, request)
	if problem != nil {
		api.Refuse(w, problem)
		return
	}
	var state stepState
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&state); err != nil || !json.Valid(body) || !slices.Contains(api.Steps(), state.Step) {
		api.Refuse(w, api.Invalid(`step: send {"step":"pumpkin"}, or another of %s`, api.Steps()))
		return
	}
	s.ladder.Force(state.Step)
	s.log.Warn("an operator has set the step", "step", s.ladder.State().Forced)
	s.step(w, request)
}

func (s *Server) reload(w http.ResponseWriter, request *http.Request) {
	if err := s.Reload(request.Context()); err != nil {
		refuse(w, http.StatusUnprocessableEntity, err.Error())
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (r *runtime) flush(w http.ResponseWriter, _ *http.Request) {
	r.reader.Flush()
	w.WriteHeader(http.StatusNoContent)
}
