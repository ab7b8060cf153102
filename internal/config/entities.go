package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"feeder/internal/record"
	"feeder/internal/spec"
)

// The settings here tell serving which pipelines and columns describe users and items.

// named returns the pipeline of that name, or nil.
func (c *Config) named(name string) *pipeline {
	for i := range c.pipelines {
		if c.pipelines[i].spec.Name == name {
			return &c.pipelines[i]
		}
	}
	return nil
}

// ofKind returns the names of the pipelines of those kinds, in file order.
func (c *Config) ofKind(kinds ...spec.Kind) []string {
	return slices.DeleteFunc(c.Names(), func(name string) bool { return !slices.Contains(kinds, c.named(name).spec.Kind) })
}

// use makes serving depend on the variables in a pipeline's outline, and reports whether they are set.
func (s *servingDraft) use(p *pipeline) bool {
	s.c.servingLacks = append(s.c.servingLacks, p.outlineUnset...)
	return len(p.outlineUnset) == 0
}

// pipelineInto reads into target the name of a pipeline that has one of the kinds.
func (s *servingDraft) pipelineInto(target *string, kinds ...spec.Kind) func(value) {
	return func(v value) { *target, _ = s.pipelineName(v, kinds...) }
}

func (s *servingDraft) pipelineName(v value, kinds ...spec.Kind) (string, bool) {
	name, ok := v.text()
	if !ok {
		return "", false
	}
	switch p := s.c.named(name); {
	case p == nil && s.top.misspelt("pipelines"):
	case p == nil:
		v.fail("there is no pipeline %s (%s)", v.shown(), s.suggestPipeline(name, kinds))
	case !s.use(p):
	case !slices.Contains(kinds, p.spec.Kind):
		v.fail("pipeline %s is of kind %s, not %s (%s)", v.shown(), p.spec.Kind, series(kinds, "or"), s.suggestPipeline(name, kinds))
	default:
		return name, true
	}
	return "", false
}

func (s *servingDraft) suggestPipeline(name string, kinds []spec.Kind) string {
	if fitting := s.c.ofKind(kinds...); len(fitting) > 0 {
		return suggest(name, fitting)
	}
	return fmt.Sprintf("add one of kind %s under pipelines", series(kinds, "or"))
}

// stopServing records a mistake that leaves publishing alone. `feeder check` shows it as a warning.
func (s *servingDraft) stopServing(v value, format string, args ...any) {
	s.c.servingLacks = append(s.c.servingLacks, v.problem(v.at, format, args...))
	if s.top.has("serving") {
		v.warn("feeder-serve will not start: "+format, args...)
	}
}

func (s *servingDraft) readUser() {
	v, ok := s.section["user"]
	if !ok {
		s.userHidden = s.section.misspelt("user")
		return
	}
	u := &s.User
	s.userHidden = !v.r.sound(func() {
		s.user = v.fields(u, readers{"features": s.pipelineInto(&u.Features, spec.Features)})
	}) || s.user.hides("features", u.Features != "")
	p := s.c.named(u.Features)
	if p == nil {
		return
	}
	p.checkServes(s.user["tags"], u.Tags)
	p.checkServes(s.user["vector"], u.Vector, record.ListOf(record.Float))
	p.checkServes(s.user["seen"], u.Seen)
	p.checkServes(s.user["segment"], u.Segment)
	u.Vector = cmp.Or(u.Vector, p.spec.Vector.Column)
}

func (s *servingDraft) readItem() {
	v, ok := s.section["item"]
	if !ok {
		return
	}
	item := &s.Item
	s.item = v.fields(item, readers{"features": s.readItemFeatures, "index": s.readIndex})
	if p := s.c.named(item.Features); p != nil {
		p.checkServes(s.item["author"], item.Author)
		p.checkServes(s.item["category"], item.Category)
		p.checkServes(s.item["published"], item.Published)
	}
}

// readItemFeatures lets the other pipelines publish and serve while the items' own has yet to be written. A slip is still a mistake.
func (s *servingDraft) readItemFeatures(v value) {
	name, ok := v.text()
	switch {
	case !ok:
	case closest(name, s.c.Names()) == "":
		s.Item.Features = name
		v.warn("there is no pipeline %s, so answers will be unranked (add one of kind features, with a row for each item)", v.shown())
	default:
		s.Item.Features, _ = s.pipelineName(v, spec.Features)
	}
}

// checkServes refuses a column that a features pipeline is known not to serve, or not with one of the types.
func (p *pipeline) checkServes(at value, column string, types ...record.Type) {
	events := p.spec.Realtime.Serves
	served := slices.Concat(p.spec.Select, events.Sum, events.Latest)
	for _, list := range events.Recent {
		served = append(served, list.Name)
	}
	switch declared := p.spec.Columns[column]; {
	case column == "":
	case slices.Contains(p.spec.Key, column):
		at.fail("column %s is in the key of pipeline %s, which is not served as a feature", at.shown(), p.spec.Name)
	case p.spec.Select != nil && !slices.Contains(served, column):
		at.fail("column %s is not in the select of pipeline %s (%s)", at.shown(), p.spec.Name, addOrMend(column, served))
	case declared != record.Unknown && types != nil && !slices.Contains(types, declared):
		at.fail("needs a %s, but pipeline %s declares %s as %s", types[0], p.spec.Name, at.shown(), declared)
	}
}

// lacksItem reports whether the config surely does not set a key under `item:`.
func (s *servingDraft) lacksItem(key string) bool {
	return !s.item.mentions(key) && !s.section.hides("item", s.item != nil)
}

func (s *servingDraft) readIndex(v value) {
	if v.n.shape == scalar {
		if off, ok := v.off(); off || !ok {
			return
		}
	}
	for _, item := range v.items() {
		if name, ok := s.pipelineName(item, spec.Tags); ok && !slices.Contains(s.Item.Index, name) {
			s.Item.Index = append(s.Item.Index, name)
		}
	}
}

// chooseIndex takes the tags pipelines that hold items: those recalled from, and those with the items' key.
func (s *servingDraft) chooseIndex() {
	if s.item.mentions("index") {
		return
	}
	recalled, itemKeys := s.recalled()
	for _, name := range s.c.ofKind(spec.Tags) {
		p := s.c.named(name)
		sameKey := func(key []string) bool { return slices.Equal(key, p.spec.Key) }
		// An unset variable may hide the items' key.
		if len(itemKeys) > 0 && !s.use(p) || recalled[name] || slices.ContainsFunc(itemKeys, sameKey) {
			s.Item.Index = append(s.Item.Index, name)
		}
	}
}

// checkIndexed is silent after a mistake or an unset variable, which may be what hides the index.
func (s *servingDraft) checkIndexed() {
	if s.Item.Indexed && s.Item.Index == nil && len(s.at.r.problems) == 0 && len(s.c.servingLacks) == 0 {
		s.item["indexed"].fail("needs a tags pipeline that holds the items, as in `index: movie-tags`")
	}
}

// recalled returns the pipelines that scenes recall from, and the key columns that items are known by.
func (s *servingDraft) recalled() (names map[string]bool, itemKeys [][]string) {
	names = map[string]bool{}
	if p := s.c.named(s.Item.Features); p != nil {
		itemKeys = append(itemKeys, p.spec.Key)
	}
	for _, scene := range s.Scenes {
		for _, source := range scene.Recall {
			names[source.Pipeline] = true
			switch key := s.c.named(source.Pipeline).spec.Key; {
			case source.Kind == spec.Vectors:
				itemKeys = append(itemKeys, key)
			case source.Kind == spec.Lists && len(key) > 0:
				itemKeys = append(itemKeys, key[len(key)-1:])
			}
		}
	}
	return names, itemKeys
}

func (s *servingDraft) chooseRules() {
	switch all := s.c.ofKind(spec.Rules); {
	case s.section.mentions("rules"):
	case len(all) == 1:
		s.Rules = all[0]
	case len(all) > 1 && len(s.Scenes) > 0:
		s.stopServing(s.at, "there are several rules pipelines (%s): name the one that applies, as in `serving: {rules: %s}`",
			strings.Join(all, ", "), all[0])
	}
	if s.Rules != "" && s.item != nil && !s.item.mentions("author") {
		s.section["item"].warn("block_author rules have no effect without the column that names an item's author, as in `author: studio`")
	}
}
