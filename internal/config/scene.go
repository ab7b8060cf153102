package config

import (
	"cmp"
	"slices"

	"feeder/internal/config/keys"
	"feeder/internal/spec"
)

var recallKinds = []spec.Kind{spec.Tags, spec.Vectors, spec.Lists}

func (s *servingDraft) readScenes() {
	var listed []value
	if v, ok := s.section["scenes"]; ok {
		listed = v.entries("a mapping from each scene's name to its settings, such as {default: {recall: popular}}")
	}
	scenes := map[string]spec.Scene{}
	for _, v := range listed {
		// A scene may be named like a setting, but then it holds nothing but settings itself.
		isSetting := func(e entry) bool { return keys.Find(v.desc.Keys, e.key, "") != nil }
		if isSetting(entry{key: v.key}) && !slices.ContainsFunc(v.n.entries, isSetting) {
			v.fail("this is a setting, not a scene (it belongs under a scene's name, such as %s: indent it more)", spec.DefaultScene)
			continue
		}
		if !validName(v.key) {
			s.section["scenes"].failAt(v.at, "%s is not a valid name: %s", quote(v.key), nameRule)
		}
		scenes[v.key] = s.scene(v)
	}
	if len(listed) == 0 {
		if recall := s.defaultRecall(); recall != nil {
			scene := spec.Scene{Name: spec.DefaultScene, Recall: recall}
			fill(&scene, keys.Group("scene"), "")
			scenes[scene.Name] = scene
		}
	}
	if len(scenes) > 0 {
		s.Scenes = scenes
	}
}

func (s *servingDraft) scene(v value) spec.Scene {
	scene := spec.Scene{Name: v.key}
	var (
		features []mention
		f        found
	)
	sound := v.r.sound(func() {
		f = v.fields(&scene, readers{
			"recall":    func(v value) { scene.Recall = s.recall(v) },
			"rank":      func(v value) { scene.Rank = v.rank(&features) },
			"shares":    func(v value) { scene.Shares = s.shares(v) },
			"diversity": func(v value) { scene.Diversity = s.diversity(v) },
		})
	})
	if f != nil && !f.mentions("recall") {
		scene.Recall = s.defaultRecall()
		if scene.Recall == nil && !s.userHidden && !s.top.misspelt("pipelines") {
			v.fail("nothing to recall from: add a lists pipeline, a tags pipeline with `user.tags`, or a vectors pipeline with `user.vector`")
		}
	}
	var sources []string
	if sound && !s.userHidden {
		sources = s.scoredBy(scene)
	}
	checkFeatures(features, sources)
	if f.has("control") && !f.mentions("shares") {
		f["control"].fail("needs shares to hold, as in `shares: {Documentary: 10%%}`")
	}
	return scene
}

// scoredBy names a scene's sources. If none is a list, one of the config's lists stands in for it.
func (s *servingDraft) scoredBy(scene spec.Scene) (names []string) {
	standIns := s.c.ofKind(spec.Lists)
	for _, source := range scene.Recall {
		names = append(names, source.Pipeline)
		if source.Kind == spec.Lists {
			standIns = nil
		}
	}
	return append(names, standIns...)
}

// defaultRecall takes every pipeline that what is known of a user can search.
func (s *servingDraft) defaultRecall() []spec.Recall {
	var sources []spec.Recall
	for _, name := range s.c.ofKind(recallKinds...) {
		p := s.c.named(name)
		if name != s.Pumpkin.Picks && s.userLacks(p.spec.Kind) == "" {
			s.use(p)
			sources = append(sources, s.defaultSource(p.spec))
		}
	}
	return sources
}

func (s *servingDraft) defaultSource(p spec.Pipeline) spec.Recall {
	source := spec.Recall{Pipeline: p.Name, Kind: p.Kind}
	fill(&source, keys.Find(keys.Group("scene"), "recall", "").Keys, "")
	if isGrouped(p) {
		source.By = cmp.Or(s.User.Segment, s.User.Tags)
	}
	return source
}

func isGrouped(p spec.Pipeline) bool { return p.Kind == spec.Lists && len(p.Key) > 1 }

// userLacks returns the setting without which a kind of pipeline cannot be searched, or "".
func (s *servingDraft) userLacks(kind spec.Kind) string {
	switch {
	case kind == spec.Tags && s.User.Tags == "":
		return "the user's tags, as in `user: {features: users, tags: liked_genres}`"
	case kind == spec.Vectors && s.User.Vector == "":
		return "the user's vector, as in `user: {features: users, vector: embedding}`"
	}
	return ""
}

// recall reads a pipeline's name, a mapping from names to their settings, or a list of either.
func (s *servingDraft) recall(v value) []spec.Recall {
	var sources []spec.Recall
	add := func(name, settings value) {
		source, ok := s.source(name, settings)
		if ok && slices.ContainsFunc(sources, func(r spec.Recall) bool { return r.Pipeline == source.Pipeline }) {
			name.fail("pipeline %s is listed twice", name.shown())
		} else if ok {
			sources = append(sources, source)
		}
	}
	for _, item := range v.items() {
		switch {
		case item.isEmpty():
			item.fail("name a pipeline, as in `recall: {popular: 100}`")
		case item.n.shape == mapping:
			for _, child := range item.entries("") {
				add(child.with(single(child.key)), child)
			}
		default:
			add(item, item.with(&node{shape: nothing}))
		}
	}
	return sources
}

func (s *servingDraft) source(name, settings value) (spec.Recall, bool) {
	var p spec.Pipeline
	pipeline, ok := s.pipelineName(name, recallKinds...)
	if ok {
		p = s.c.named(pipeline).spec
	}
	source := s.defaultSource(p)
	var f found
	if settings.n.shape == scalar {
		settings.fields(&source, nil)
	} else {
		f = settings.mapping(&source, nil, nil)
	}
	if !ok {
		return source, false
	}
	if lack := s.userLacks(p.Kind); lack != "" && !s.userHidden {
		name.fail("recall from a %s pipeline needs %s", p.Kind, lack)
	}
	if by, ok := f["by"]; ok {
		s.checkBy(by, p)
	}
	switch at := f["order_by"]; {
	case source.OrderBy == "":
	case p.Kind != spec.Tags:
		at.fail("applies only to kind tags, not to %s", p.Kind)
	case !slices.Contains(p.Sync.Fields, source.OrderBy):
		at.fail("column %s is not in the fields of pipeline %s (%s)", at.shown(), p.Name, addOrMend(source.OrderBy, p.Sync.Fields))
	}
	return source, true
}

func (s *servingDraft) checkBy(by value, p spec.Pipeline) {
	switch users := s.c.named(s.User.Features); {
	case !isGrouped(p):
		by.fail("applies only to a lists pipeline that has group_by, and %s is none", p.Name)
	case users != nil && by.n.shape == scalar:
		if column, ok := by.expand(); ok {
			users.checkServes(by, column)
		}
	case users == nil && !s.userHidden:
		by.fail("names a column of the user's, so it needs `user: {features: users}`")
	}
}

func (s *servingDraft) shares(v value) (shares map[string]float64) {
	v.into(&shares)
	var sum float64
	for _, share := range shares {
		sum += share
	}
	if sum > 1+rounding {
		v.fail("add up to %s: keep them within 100%%", percent(sum))
	}
	if s.lacksItem("category") {
		v.fail("need the items' category, as in `item: {features: movies, category: genre}`")
	}
	return shares
}

func (s *servingDraft) diversity(v value) (d spec.Diversity) {
	f := v.fields(&d, nil)
	if d.Category > 0 && s.lacksItem("category") {
		f["category"].fail("needs the items' category, as in `item: {features: movies, category: genre}`")
	}
	if d.Author > 0 && s.lacksItem("author") {
		f["author"].fail("needs the items' author, as in `item: {features: movies, author: studio}`")
	}
	return d
}
