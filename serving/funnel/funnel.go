// Package funnel makes a page of recommendations: it reads the user, recalls, filters, ranks, blends and pages.
// Whatever fails on the way, it answers, and says what it did without.
package funnel

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"feeder/internal/kind/rule"
	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/blend"
	"feeder/serving/data"
	"feeder/serving/fallback"
	"feeder/serving/fallbackcache"
	"feeder/serving/ladder"
	"feeder/serving/page"
	"feeder/serving/recall"
)

// Recaller is candidate generation, in this process or another. It returns a Found for each Ask
// by the time that ctx ends. An error means that no source could be asked.
type Recaller interface {
	Recall(ctx context.Context, asks []recall.Ask) ([]recall.Found, error)
}

// Parts is what a Funnel is made of.
type Parts struct {
	spec.Serving
	// Popular names the lists pipeline that stands in where a scene's own sources have nothing. It may be empty.
	Popular  string
	Reader   *data.Reader
	Recaller Recaller
	Ranker   Ranker
	Fallback *fallbackcache.Cache
	// Current returns the rules, or nil where none apply or none have been had yet.
	Current func() *rule.Set
	Signer  *page.Signer
	Ladder  *ladder.Ladder
	Tracer  trace.Tracer
}

// Funnel is safe for concurrent use.
type Funnel struct {
	Parts
	scenes map[string]*scene
}

type scene struct {
	spec.Scene
	// sources is Recall and then the stand-in, if it has one, and names follows it.
	sources []*source
	names   []string
	// pipelines are all that a request pins, but for the user's.
	pipelines []string
	blender   *blend.Blender
}

type source struct {
	spec.Recall
	standIn bool
	// loss is learnt apart for requests with filters, which lose more.
	loss, filteredLoss loss
}

// New returns a funnel that takes over the share controllers of before, which may be nil.
func New(parts Parts, before *Funnel) *Funnel {
	f := &Funnel{Parts: parts, scenes: map[string]*scene{}}
	for name, settings := range parts.Scenes {
		s := &scene{Scene: settings, blender: blend.New(settings)}
		if before != nil && before.scenes[name] != nil {
			s.blender.Inherit(before.scenes[name].blender)
		}
		for _, r := range settings.Recall {
			s.sources = append(s.sources, &source{Recall: r})
		}
		if parts.Popular != "" && !slices.ContainsFunc(settings.Recall, func(r spec.Recall) bool { return r.Kind == spec.Lists }) {
			popular := spec.Recall{Pipeline: parts.Popular, Kind: spec.Lists, Quota: spec.DefaultQuota, Weight: spec.DefaultWeight}
			s.sources = append(s.sources, &source{Recall: popular, standIn: true})
		}
		for _, source := range s.sources {
			s.names = append(s.names, source.Pipeline)
		}
		for _, pipeline := range slices.Concat([]string{parts.Item.Features}, s.names, parts.Item.Index) {
			if pipeline != "" && !slices.Contains(s.pipelines, pipeline) {
				s.pipelines = append(s.pipelines, pipeline)
			}
		}
		f.scenes[name] = s
	}
	return f
}

// Shares reports on each scene's controllers.
func (f *Funnel) Shares() map[string][]blend.Share {
	shares := map[string][]blend.Share{}
	for name, s := range f.scenes {
		shares[name] = s.blender.Shares()
	}
	return shares
}

// Ready returns why the funnel cannot answer, or nil.
func (f *Funnel) Ready() *api.Problem {
	if f.Rules == "" || f.Current() != nil {
		return nil
	}
	return &api.Problem{
		Status:  http.StatusServiceUnavailable,
		Message: f.Rules + ": this process has never had the rules, so it cannot tell what is blocked (see: feeder run " + f.Rules + ")",
	}
}

// Recommend answers within the timeout. It refuses only a bad request, and any while it is not Ready.
func (f *Funnel) Recommend(ctx context.Context, request api.Request, timeout time.Duration) (*Answer, *api.Problem) {
	began, s := time.Now(), f.scenes[request.Scene]
	if s == nil {
		return nil, f.noScene(request.Scene)
	}
	if len(request.Filters) > 0 && f.Item.Features == "" {
		return nil, api.Invalid("filters: they apply to item features, and the config names none (see: serving.item.features)")
	}
	shown, err := f.Signer.Open(request.Page, request.User, request.Scene)
	if err != nil {
		return nil, api.Invalid("page: %s", err)
	}
	if problem := f.Ready(); problem != nil {
		return nil, problem
	}
	ask := fallback.Ask{Request: request, Shown: shown, Rules: f.Current(), Now: began}

	admission := f.Ladder.Enter()
	if admission.Shed {
		return f.pumpkin(ask, "the load is past the limit")
	}
	defer f.Ladder.Leave()
	if admission.Forced == api.Pumpkin {
		return f.pumpkin(ask, forcedReason)
	}

	r := f.newRun(s, ask, admission, began, timeout)
	problem := r.gather(ctx)
	if problem == nil && !r.gone {
		r.rank(ctx)
	}
	if r.gone {
		// No page is made of two versions, so the request starts over.
		f.Reader.Unpin()
		r = f.newRun(s, ask, admission, time.Now(), timeout-time.Since(began))
		if problem = r.gather(ctx); problem == nil {
			r.rank(ctx)
		}
	}
	if problem != nil {
		return nil, problem
	}
	answer := r.page(ctx)
	if answer.Response.Step == api.Normal && time.Since(began) > timeout {
		r.degrade(api.Partial, "the answer took longer than its deadline")
	}
	return answer, nil
}

func (f *Funnel) noScene(name string) *api.Problem {
	if len(f.scenes) == 0 {
		return &api.Problem{
			Status:  http.StatusNotFound,
			Message: "scene: the config has none, and no lists pipeline to make one of (see: serving.scenes)",
		}
	}
	return api.Invalid("scene: %q is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(f.scenes)), ", "))
}

// chain returns the fallback snapshot's lists. Before there are any, author blocks must still hold for the fixed list.
func (f *Funnel) chain(snapshot *fallbackcache.Snapshot) *fallback.Lists {
	if snapshot.Lists == nil {
		return &fallback.Lists{HasAuthors: f.Item.Author != ""}
	}
	return snapshot.Lists
}

func (f *Funnel) pumpkin(ask fallback.Ask, reason string) (*Answer, *api.Problem) {
	response, problem := fallback.Answer(f.chain(f.Fallback.Snapshot()), f.Pumpkin.Fixed, f.Signer, ask, reason)
	if problem != nil {
		return nil, problem
	}
	return &Answer{Response: response}, nil
}
