package funnel

import (
	"context"
	"slices"
	"time"

	"feeder/internal/kind/rule"
	"feeder/serving/api"
	"feeder/serving/data"
	"feeder/serving/fallback"
	"feeder/serving/fallbackcache"
	"feeder/serving/ladder"
)

const forcedReason = "an operator has forced this step"

// run is one request on its way through the funnel.
type run struct {
	*Funnel
	fallback.Ask
	scene    *scene
	snapshot *fallbackcache.Snapshot
	// ends has the time by which each stage must be done. What one leaves unused goes to the next.
	ends struct{ user, recall, filter, rank time.Time }

	forced api.Step
	light  bool
	// emergency says that candidates come from the fallback snapshot, and unranked that features or the model are missing.
	emergency, unranked bool
	// gone says that a pinned version has been retired.
	gone bool

	pins    map[string]pin
	user    user
	filters filters
	fetches []fetch
	pool    pool
	// kept are the candidates to rank, and placed the pins and inserts that are for this page or for an item in the pool.
	kept   []*candidate
	placed []placement
	boosts map[string]float64
	// places is the part of the feed that the page is.
	places rule.Page

	answer Answer
}

// pin is a pipeline's version, or why it has none.
type pin struct {
	*data.Version
	err error
}

func (f *Funnel) newRun(s *scene, ask fallback.Ask, admission ladder.Admission, began time.Time, timeout time.Duration) *run {
	r := &run{Funnel: f, Ask: ask, scene: s, snapshot: f.Fallback.Snapshot(), forced: admission.Forced}
	r.answer.Response = &api.Response{Step: api.Normal, Versions: map[string]string{}}
	r.answer.Funnel.Dropped = map[api.Drop]int{}

	share := func(after time.Time, of float64) time.Time { return after.Add(time.Duration(of * float64(timeout))) }
	r.ends.user = share(began, f.Stages.User)
	r.ends.recall = share(r.ends.user, f.Stages.Recall)
	r.ends.filter = share(r.ends.recall, f.Stages.Filter)
	r.ends.rank = share(r.ends.filter, f.Stages.Rank)

	if r.forced != api.Normal {
		r.degrade(r.forced, forcedReason)
	}
	if admission.Light {
		r.degrade(api.Light, "the blender is overloaded")
	}
	r.light = admission.Light || r.forced == api.Light
	return r
}

// degrade notes a reason for the answer to be on a step, or a lower one.
func (r *run) degrade(step api.Step, reason string) {
	response := r.answer.Response
	if step.Below(response.Step) {
		response.Step = step
	}
	if !slices.Contains(response.Reasons, reason) {
		response.Reasons = append(response.Reasons, reason)
	}
	r.emergency, r.unranked = r.emergency || step == api.Emergency, r.unranked || step == api.Unranked
}

// failed degrades for a pipeline that could not be read.
func (r *run) failed(step api.Step, pipeline string, err error) {
	r.gone = r.gone || data.IsGone(err)
	r.degrade(step, pipeline+": "+data.Trouble(err))
}

// used names a version in the answer.
func (r *run) used(v *data.Version) { r.answer.Response.Versions[v.Pipeline] = v.ID }

// stage does a stage's work under its span, and reports the time and the count that work returns. A stage may run more than once.
func (r *run) stage(ctx context.Context, stage api.Stage, work func(context.Context) int) {
	began := time.Now()
	ctx, span := r.Tracer.Start(ctx, string(stage))
	count := work(ctx)
	span.End()

	stages := &r.answer.Funnel.Stages
	i := slices.IndexFunc(*stages, func(s api.StageReport) bool { return s.Stage == stage })
	if i < 0 {
		i, *stages = len(*stages), append(*stages, api.StageReport{Stage: stage})
	}
	(*stages)[i].Count = count
	(*stages)[i].Milliseconds += milliseconds(time.Since(began))
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
