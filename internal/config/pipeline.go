package config

import (
	"maps"
	"slices"
	"strings"

	"feeder/internal/config/keys"
	"feeder/internal/fault"
	"feeder/internal/spec"
)

type pipeline struct {
	spec        spec.Pipeline
	confirm     confirm
	credentials Credentials
	// unset holds all of the pipeline's unset variables, and the others those that Outline and Credentials need.
	unset, outlineUnset, credentialsUnset Problems
	// targetAt is where a mistake in the target is reported. It is zero if the target is not known.
	targetAt Problem
	// topicAt is the same for the connection of the pipeline's topic.
	topicAt Problem
	// after holds the names under that key.
	after []value
}

// Names returns the pipelines' names in file order.
func (c *Config) Names() []string {
	names := make([]string, len(c.pipelines))
	for i, p := range c.pipelines {
		names[i] = p.spec.Name
	}
	return names
}

// Pipeline returns all of a pipeline, and fails if any variable in it is not set.
// Its maps and slices are shared between callers, who must not change them.
func (c *Config) Pipeline(name string) (spec.Pipeline, error) {
	return c.pipeline(name, func(p pipeline) Problems { return p.unset })
}

// Outline returns a pipeline for those who do not read its source. Only Name, Kind, Target, Key,
// Vector, List, Realtime, Rules, Schedule, Freshness, Keep, Budget, a rules pipeline's Source.Zone, and
// Sync's Tags, Fields, Cursor, SilentAfter, SilentRuns, Breaker and Reconcile are sure to be right.
// Confirm is right too, unless an unset variable hides its host or path: it is then empty, and Deployed fails.
func (c *Config) Outline(name string) (spec.Pipeline, error) {
	return c.pipeline(name, func(p pipeline) Problems { return p.outlineUnset })
}

func (c *Config) pipeline(name string, needed func(pipeline) Problems) (spec.Pipeline, error) {
	if p := c.named(name); p != nil {
		if err := needed(*p).err(); err != nil {
			return spec.Pipeline{}, err
		}
		return p.spec, nil
	}
	names, hint := c.Names(), "it has none"
	if len(names) > 0 {
		hint = "it has " + strings.Join(names, ", ")
	}
	if best := closest(name, names); best != "" {
		hint = didYouMean(best) + " " + hint
	}
	return spec.Pipeline{}, fault.Config.Errorf("%s has no pipeline %q (%s)", c.Path, name, hint)
}

// draft is a pipeline while it is read.
type draft struct {
	pipeline
	// keys are the pipeline's own, and mentions the places outside key and select that name a column.
	keys     found
	mentions []mention
	// origin is the type of source, or empty if the source does not name exactly one.
	origin spec.SourceType
	// mode is where the mode is set.
	mode *value
	// A setting is hidden by a mistake or an unset variable. Checks that depend on it are left out.
	modeHidden, cursorHidden bool
	// The settings that vectors and lists derive their Key and Select from.
	fields, groupBy []string
	item            string
	// events is nil without a realtime section.
	events *events
	// mapping is the default for a rules pipeline's snapshot and changes.
	mapping spec.Mapping
}

func (c *Config) readPipelines(v value) {
	for _, child := range v.entries("a mapping from each pipeline's name to its settings") {
		if child.n.index("kind") < 0 && child.n.index("source") < 0 && misplaced(child) {
			continue
		}
		if !validName(child.key) {
			v.failAt(child.at, "%s is not a valid name: %s", quote(child.key), nameRule)
		}
		d := &draft{pipeline: pipeline{spec: spec.Pipeline{Name: child.key, Target: spec.Target{Name: child.key}}}}
		d.unset = v.r.unsetIn(func() { d.read(child) })
		c.pipelines = append(c.pipelines, d.pipeline)
	}
	c.linkFollowers()
}

// misplaced reports a setting that its indent has put where a pipeline's name should be.
func misplaced(v value) bool {
	hint := v.outdent(v.key)
	if keys.Find(v.desc.Keys, v.key, "") != nil {
		hint = "it belongs under a pipeline's name: indent it more"
	}
	if hint != "" {
		v.fail("this is a setting, not a pipeline (%s)", hint)
	}
	return hint != ""
}

func (d *draft) read(v value) {
	d.spec.Kind = likeliestKind(v)
	if kind, ok := v.lookup("kind"); ok {
		d.outlineUnset = v.r.unsetIn(func() { kind.into(&d.spec.Kind) })
	}
	v.kind = d.spec.Kind
	d.targetAt = v.problem(v.at, "")
	f := v.fields(&d.spec, d.readers())
	if f == nil {
		d.targetAt = Problem{}
		return
	}
	d.keys = f
	d.outlineUnset = append(d.outlineUnset, f.unsetIn(func(k *keys.Key) bool { return k.Outline })...)
	d.credentialsUnset = f.under("source").unsetIn(func(k *keys.Key) bool { return k.Secret })
	d.mentions = slices.Concat(d.mentions, f.columns("columns"), f.under("validate").columns("null_rate", "range", "drift"))
	d.checkSource(f)
	kinds[d.spec.Kind].check(d, f)
	d.checkShape(f)
	if !f.has("schedule") && !f.has("after") && d.spec.Kind != spec.Rules {
		v.warn("nothing starts this pipeline: add a schedule, or start it with `feeder run %s`", d.spec.Name)
	}
}

func (d *draft) readers() readers {
	own := readers{
		"source":         d.readSource,
		"mode":           d.readMode,
		"target":         d.readTarget,
		"where":          d.readWhere,
		"covers":         d.readCovers,
		"validate":       d.readValidate,
		"confirm":        d.readConfirm,
		"budget":         d.readBudget,
		"after":          func(v value) { d.after = v.items() },
		"realtime":       d.readRealtime,
		"cursor":         d.readCursor,
		"silent_after":   d.readSilence,
		"breaker":        d.readBreaker,
		"index_settings": d.readIndexSettings,
		"index":          d.readIndex,
		"item":           into(&d.item),
		"group_by":       into(&d.groupBy),
		"atomic":         into(new(bool)),
		"changes":        d.readChanges,
	}
	switch d.spec.Kind {
	case spec.Tags:
		own["reconcile"] = d.readReconcile
	case spec.Vectors:
		own["fields"] = into(&d.fields)
	default:
		maps.Copy(own, mappingReaders(&d.mapping))
	}
	return own
}
