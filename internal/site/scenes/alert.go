package scenes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"feeder/internal/config"
	"feeder/internal/kind/features"
	"feeder/internal/run/alerting"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
	"feeder/serving/rank"
)

// Checker finds the scenes that cannot rank. The zero value is ready for concurrent use,
// and one that is kept reads each model only once.
type Checker struct {
	inspector rank.Inspector
}

// Alerts returns the alert cannot_rank, if it fires for the pipeline. A fault of a model is put down
// to the items' features or, without those, to the users' or to the scene's first source.
func (c *Checker) Alerts(ctx context.Context, cfg *config.Config, s *stores.Stores, pipeline string, now time.Time) []alerting.Alert {
	site := site{cfg: cfg, live: map[rank.Entity]*catalog.Version{}}
	site.Serving, site.whole = cfg.ServingOutline()
	ranked := slices.DeleteFunc(inOrder(site.Scenes), func(scene spec.Scene) bool {
		concerned := len(entitiesIn(site.Serving, pipeline)) > 0 || site.home(scene) == pipeline
		return !concerned || scene.Rank.IsZero() && scene.Rank.Features == nil
	})
	if len(ranked) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	// A pipeline that cannot be read has its own alert.
	if !site.readLive(ctx, s) {
		return nil
	}
	var faults []string
	for _, scene := range ranked {
		blamed, err := site.check(scene, c.inspector.Inspect(ctx, cfg, scene))
		if err != nil && slices.Contains(blamed, pipeline) {
			faults = append(faults, fmt.Sprintf("scene %s cannot rank: %s", scene.Name, err))
		}
	}
	if faults == nil {
		return nil
	}
	return []alerting.Alert{{Name: alerting.Scene, Message: strings.Join(faults, "; "), Since: cmp.Or(site.lastSwitch(), now)}}
}

// site is what a request would be ranked with.
type site struct {
	spec.Serving
	cfg *config.Config
	// whole is false if an unset variable may hide a setting.
	whole bool
	// live lacks an entity whose features are not configured, or not published.
	live map[rank.Entity]*catalog.Version
}

func (s site) has(pipeline string) bool { return slices.Contains(s.cfg.Names(), pipeline) }

// home returns the pipeline that answers for a scene where no other does.
func (s site) home(scene spec.Scene) string {
	for _, name := range []string{s.Item.Features, s.User.Features} {
		if s.has(name) {
			return name
		}
	}
	if len(scene.Recall) == 0 {
		return ""
	}
	return scene.Recall[0].Pipeline
}

func (s site) readLive(ctx context.Context, all *stores.Stores) (ok bool) {
	for _, of := range []rank.Entity{rank.OfUser, rank.OfItem} {
		name := featuresOf(s.Serving, of)
		if !s.has(name) {
			continue
		}
		p, err := s.cfg.Outline(name)
		if err != nil {
			return false
		}
		h, err := all.Target(ctx, p)
		if err != nil {
			return false
		}
		switch v, err := h.Versions.Live(ctx); {
		case err == nil:
			s.live[of] = v
		case !errors.Is(err, dataset.ErrNothingLive):
			return false
		}
	}
	return true
}

func (s site) lastSwitch() (last time.Time) {
	for _, v := range s.live {
		if v.PublishedAt.After(last) {
			last = v.PublishedAt
		}
	}
	return last
}

// check returns why a scene cannot rank, and the pipelines that it is put down to.
func (s site) check(scene spec.Scene, needs *rank.Needs) (blamed []string, err error) {
	for _, of := range []rank.Entity{rank.OfItem, rank.OfUser} {
		switch name := featuresOf(s.Serving, of); {
		case name == "" || s.live[of] != nil:
		case s.has(name):
			return []string{name}, fmt.Errorf("%s has no live version (see: feeder run %[1]s)", name)
		default:
			return []string{s.home(scene)}, fmt.Errorf("there is no pipeline %q (see: serving.%s.features)", name, of)
		}
	}
	about, err := needs.Check(s.input(scene))
	for _, of := range about {
		name := featuresOf(s.Serving, of)
		if name == "" && !s.whole {
			return nil, nil
		}
		if name != "" {
			blamed = append(blamed, name)
		}
	}
	if blamed == nil {
		blamed = []string{s.home(scene)}
	}
	return blamed, err
}

// input is a request without rows.
func (s site) input(scene spec.Scene) *rank.Input {
	in := &rank.Input{Sources: s.sources(scene)}
	if v := s.live[rank.OfUser]; v != nil {
		in.User = rank.Row{Schema: features.ServedSchema(v), Vector: v.Vector}
	}
	if v := s.live[rank.OfItem]; v != nil {
		in.ItemSchema, in.ItemVector = features.ServedSchema(v), v.Vector
	}
	return in
}

// sources names those of the scene and, if none is a list, the lists that could stand in for one.
func (s site) sources(scene spec.Scene) (names []string) {
	hasList := slices.ContainsFunc(scene.Recall, func(r spec.Recall) bool { return r.Kind == spec.Lists })
	for _, name := range s.cfg.Names() {
		p, err := s.cfg.Outline(name)
		recalled := slices.ContainsFunc(scene.Recall, func(r spec.Recall) bool { return r.Pipeline == name })
		if recalled || err != nil || p.Kind == spec.Lists && !hasList {
			names = append(names, name)
		}
	}
	return names
}
