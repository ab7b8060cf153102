// Package feast answers Feast's POST /get-online-features from features pipelines.
package feast

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/memory"
)

// Path is where Feast's clients ask.
const Path = "/get-online-features"

const readTimeout = 5 * time.Second

// View is a features pipeline, which stands for the feature view of its name.
type View struct {
	Pipeline spec.Pipeline
	Store    features.View
}

type handler struct {
	views  func(name string) (View, bool)
	names  []string
	memory *memory.Budget
	log    *slog.Logger
}

// Handler answers from the features pipelines in names, which views finds. It checks neither the token nor the method.
func Handler(views func(name string) (View, bool), names []string, budget *memory.Budget, log *slog.Logger) http.Handler {
	return &handler{views: views, names: names, memory: budget, log: log}
}

// reading is what one pipeline gave, all of it from one version.
type reading struct {
	View
	features.Result
}

// output is a feature in the reply.
type output struct {
	name   string
	from   *reading
	column int
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p := h.answer(w, r); p != nil {
		api.Refuse(w, p)
	}
}

func (h *handler) answer(w http.ResponseWriter, r *http.Request) *api.Problem {
	timeout, p := api.Timeout(r, readTimeout)
	if p != nil {
		return p
	}
	body, p := api.ReadBody(w, r)
	if p != nil {
		return p
	}
	req, p := decode(body)
	if p != nil {
		return p
	}
	readings, byName, p := h.resolve(req)
	if p != nil {
		return p
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	claim := h.memory.Claim()
	defer claim.Release()
	for _, from := range readings {
		if p := h.read(ctx, from, req, claim); p != nil {
			return p
		}
	}
	outputs, p := choose(req, byName)
	if p != nil {
		return p
	}
	if p, refused := errors.AsType[*api.Problem](writeReply(claim, req, outputs)); refused {
		return p
	}
	claim.Send(w)
	return nil
}

// resolve returns each pipeline once, and also by the names that the request has for it.
func (h *handler) resolve(req *request) ([]*reading, map[string]*reading, *api.Problem) {
	var readings []*reading
	byName := map[string]*reading{}
	for i, ref := range req.refs {
		if byName[ref.view] != nil {
			continue
		}
		view, ok := h.find(ref.view)
		if !ok {
			hint := "the config has none"
			if len(h.names) > 0 {
				hint = "use one of " + strings.Join(h.names, ", ")
			}
			message := fmt.Sprintf("%s: %.60q is not a features pipeline; %s", req.field(i), ref.view, hint)
			return nil, nil, &api.Problem{Status: http.StatusNotFound, Message: message}
		}
		at := slices.IndexFunc(readings, func(r *reading) bool { return r.Pipeline.Name == view.Pipeline.Name })
		if at < 0 {
			at, readings = len(readings), append(readings, &reading{View: view})
		}
		byName[ref.view] = readings[at]
	}
	return readings, byName, nil
}

// find also takes _ for -, as Feast's names are written, where only one pipeline can be meant.
func (h *handler) find(name string) (View, bool) {
	if view, ok := h.views(name); ok {
		return view, true
	}
	meant := slices.DeleteFunc(slices.Clone(h.names), func(ours string) bool { return strings.ReplaceAll(ours, "-", "_") != name })
	if len(meant) != 1 {
		return View{}, false
	}
	return h.views(meant[0])
}

// read makes its keys from the pinned version's key columns, which a rollback restores too.
func (h *handler) read(ctx context.Context, into *reading, req *request, claim *memory.Claim) *api.Problem {
	name := into.Pipeline.Name
	var err error
	into.Result, err = features.GetMetered(ctx, into.Store, into.Pipeline, func(v *catalog.Version) ([]string, error) {
		keys, p := req.keys(name, v.Key)
		if p != nil {
			return nil, p
		}
		return keys, nil
	}, claim.TakeRows)
	switch p, refused := errors.AsType[*api.Problem](err); {
	case err == nil:
		req.use(into.Version.Key)
		return nil
	case refused:
		return p
	case errors.Is(err, dataset.ErrNothingLive):
		return &api.Problem{Status: http.StatusServiceUnavailable, Message: name + ": " + dataset.ErrNothingLive.Error()}
	case !errors.Is(ctx.Err(), context.Canceled):
		h.log.ErrorContext(ctx, "read failed", "pipeline", name, "error", err)
	}
	return &api.Problem{Status: http.StatusServiceUnavailable, Message: name + ": the feature store cannot be read"}
}

// choose returns the features in the request's order, under the names that they get in the reply.
func choose(req *request, byName map[string]*reading) ([]output, *api.Problem) {
	refs := req.refs
	if req.service {
		view := refs[0].view
		refs = nil
		for _, column := range byName[view].Schema {
			refs = append(refs, reference{view, column.Name})
		}
	}
	outputs := make([]output, len(refs))
	taken := make(map[string]bool, len(refs))
	for i, ref := range refs {
		from := byName[ref.view]
		o := output{name: ref.feature, from: from, column: from.Schema.Index(ref.feature)}
		if req.fullNames {
			o.name = ref.view + "__" + ref.feature
		}
		switch {
		case o.column < 0:
			return nil, api.Invalid("%s: %s has no feature %.60q; it has %s",
				req.field(i), ref.view, ref.feature, strings.Join(from.Schema.Names(), ", "))
		case taken[o.name] && slices.Index(refs, ref) < i:
			return nil, api.Invalid("%s: %s:%s is listed twice", req.field(i), ref.view, ref.feature)
		case taken[o.name] || req.echoes(o.name):
			return nil, api.Invalid("%s: two results would be named %q; set full_feature_names to tell them apart", req.field(i), o.name)
		}
		outputs[i], taken[o.name] = o, true
	}
	return outputs, nil
}
