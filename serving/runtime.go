package serving

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"slices"
	"time"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/spec"
	"feeder/serving/data"
	"feeder/serving/fallbackcache"
	"feeder/serving/funnel"
	"feeder/serving/page"
	"feeder/serving/peers"
	"feeder/serving/recall"
	"feeder/serving/rpc"
)

// runtime is all that one config makes. A request sees one runtime from start to end.
type runtime struct {
	config.Serving
	*backend
	cfg *config.Config
	// work ends when the runtime is replaced. What it has loaded can still be used.
	work   context.Context
	retire context.CancelFunc

	tls       *tls.Config
	pipelines []spec.Pipeline
	rankers   funnel.Rankers
	peers     []*peers.Group
	// funnel is nil in the roles that do not blend.
	funnel  *funnel.Funnel
	handler http.Handler
}

// build changes nothing of old, which may be nil.
func (s *Server) build(ctx context.Context, cfg *config.Config, old *runtime) (_ *runtime, err error) {
	r := &runtime{cfg: cfg}
	r.work, r.retire = context.WithCancel(s.life)
	defer func() {
		if err != nil {
			r.stop(old)
		}
	}()
	if err := r.read(s.role, old); err != nil {
		return nil, err
	}
	if plan := planBackend(cfg, r.Serving.Serving, s.role, r.pipelines); old != nil && old.plan.equal(plan) {
		r.backend = old.backend
	} else if r.backend, err = s.openBackend(plan); err != nil {
		return nil, err
	}
	if err := r.succeeds(old); err != nil {
		return nil, err
	}
	if s.role == All || s.role == Ranker || s.role == Blender && len(r.Peers.Ranker) == 0 {
		if r.rankers, err = funnel.NewRankers(r.work, cfg, r.Serving.Serving, s.log); err != nil {
			return nil, err
		}
	}
	if r.handler, err = s.routes(ctx, r); err != nil {
		return nil, err
	}
	// This comes last, as the fallback cache saves what it loads, and a refused reload must leave nothing behind.
	if s.role == All || s.role == Blender {
		err = s.buildFunnel(r, old)
	}
	return r, err
}

// succeeds returns why r cannot take the place of old, which may be nil.
func (r *runtime) succeeds(old *runtime) error {
	switch {
	case old == nil:
		return nil
	case (r.tls == nil) != (old.tls == nil):
		return fault.Config.Errorf("serving.tls: turning TLS on or off needs a restart")
	case old.ready() && !r.ready():
		return fault.Config.Errorf("serving.rules: %s has no rules yet (see: feeder run %[1]s)", r.Rules)
	case r.lifts(old.backend):
		return fault.Config.Errorf("serving.rules: Redis has not confirmed the rules of %s, "+
			"and those saved in %s lack a takedown that is in force (see: feeder status %[1]s)", r.Rules, r.State)
	case r.lacksItems() && !old.lacksItems():
		return fault.Config.Errorf("serving.item.features: there is no pipeline %q, so every answer would be unranked", r.Item.Features)
	default:
		return nil
	}
}

func (r *runtime) lacksItems() bool {
	return r.Item.Features != "" && !slices.Contains(r.cfg.Names(), r.Item.Features)
}

func (r *runtime) read(role Role, old *runtime) (err error) {
	if r.Serving, err = r.cfg.Serving(); err != nil {
		return err
	}
	if old != nil && old.cfg.Site != r.cfg.Site {
		return fault.Config.Errorf("site: a change from %q to %q needs a restart", old.cfg.Site, r.cfg.Site)
	}
	if role == Blender && len(r.Peers.Candidates)+len(r.Peers.Ranker) == 0 {
		return fault.Config.Errorf("--role blender needs the other roles' addresses, " +
			"as in `serving: {peers: {candidates: [URL], ranker: [URL]}}`")
	}
	if r.TLS != nil {
		if r.tls, err = r.TLS.Config(); err != nil {
			return err
		}
	}
	for _, name := range r.cfg.Names() {
		p, err := r.cfg.Outline(name)
		if err != nil {
			return err
		}
		r.pipelines = append(r.pipelines, p)
	}
	if len(r.pipelines) == 0 {
		return fault.Config.Errorf("%s has no pipelines to serve", r.cfg.Path)
	}
	return nil
}

func (s *Server) buildFunnel(r, old *runtime) error {
	var (
		before *funnel.Funnel
		held   *fallbackcache.Cache
	)
	if old != nil {
		before, held = old.funnel, old.funnel.Fallback
	}
	plan := r.fallbackPlan()
	parts := funnel.Parts{
		Serving: r.Serving.Serving, Popular: plan.Popular, Reader: r.reader, Recaller: recall.Local{Reader: r.reader}, Ranker: r.rankers,
		Current: r.rules, Signer: s.ownSigner, Ladder: &s.ladder, Tracer: s.telemetry.Tracer(),
	}
	if len(r.PageKeys) > 0 {
		var keys []string
		for _, key := range r.PageKeys {
			keys = append(keys, key.Reveal())
		}
		parts.Signer = page.NewSigner(keys)
	}
	if s.role == Blender {
		if err := s.dialPeers(r, &parts); err != nil {
			return err
		}
	}
	if len(r.Scenes) == 0 {
		parts.Rules, parts.Fallback = "", fallbackcache.Empty()
	} else {
		parts.Fallback = fallbackcache.Start(r.work, plan, r.reader, r.rules, held, s.log)
		select {
		case <-parts.Fallback.Tried():
		case <-time.After(startWait):
		}
	}
	r.funnel = funnel.New(parts, before)
	return nil
}

// dialPeers hands to other processes each role that has any.
func (s *Server) dialPeers(r *runtime, parts *funnel.Parts) error {
	secure, err := r.Peers.TLS.Config()
	if err != nil {
		return err
	}
	group := func(role Role, urls []string) *peers.Group {
		g := peers.New(string(role), urls, r.Token.Reveal(), secure, data.MinTimeout(r.Deadline), s.log)
		r.peers = append(r.peers, g)
		return g
	}
	if len(r.Peers.Candidates) > 0 {
		parts.Recaller = rpc.Candidates{Replicas: group(Candidates, r.Peers.Candidates)}
	}
	if len(r.Peers.Ranker) > 0 {
		parts.Ranker = rpc.Ranker{Replicas: group(Ranker, r.Peers.Ranker)}
	}
	return nil
}

// fallbackPlan prefers the lists that the scenes recall from: one without groups for everyone, and one with groups for segments.
func (r *runtime) fallbackPlan() fallbackcache.Plan {
	plan := fallbackcache.Plan{Site: r.cfg.Site, Serving: r.Serving.Serving}
	recalled := recalledBy(plan.Serving)
	order := append(slices.Clone(recalled), r.cfg.Names()...)
	for _, name := range order {
		p := r.pipelines[slices.Index(r.cfg.Names(), name)]
		switch {
		case p.Kind == spec.Vectors && slices.Contains(recalled, name) && !slices.Contains(plan.Vectors, name):
			plan.Vectors = append(plan.Vectors, name)
		case p.Kind != spec.Lists || name == r.Pumpkin.Picks:
		case len(p.Key) == 1:
			plan.Popular = cmp.Or(plan.Popular, name)
		default:
			plan.Segments = cmp.Or(plan.Segments, name)
		}
	}
	plan.Popular = cmp.Or(plan.Popular, plan.Segments)
	return plan
}

func (r *runtime) ready() bool { return len(r.Scenes) == 0 || r.watcher == nil || r.rules() != nil }

// stop closes all that r does not share with other, which may be nil.
func (r *runtime) stop(other *runtime) {
	r.retire()
	if r.funnel != nil {
		r.funnel.Fallback.Wait()
	}
	for _, group := range r.peers {
		group.Close()
	}
	if r.backend != nil && (other == nil || other.backend != r.backend) {
		r.close()
	}
}
