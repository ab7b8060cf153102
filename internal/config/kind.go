package config

import (
	"slices"

	"feeder/internal/config/keys"
	"feeder/internal/spec"
)

// kinds has, for each kind of pipeline, the service that it publishes to by default, and the check to run once its keys are read.
var kinds = map[spec.Kind]struct {
	target service
	check  func(*draft, found)
}{
	spec.Features: {redisService, (*draft).checkFeatures},
	spec.Tags:     {elasticsearchService, (*draft).checkTags},
	spec.Vectors:  {milvusService, (*draft).checkVectors},
	spec.Lists:    {redisService, (*draft).checkLists},
	spec.Rules:    {redisService, (*draft).checkRules},
}

// likeliestKind stands in for a kind that is missing or wrong, so that the other mistakes are reported too.
func likeliestKind(v value) spec.Kind {
	if kind, ok := v.lookup("kind"); ok {
		if meant := closest(kind.n.text, kind.desc.Words); meant != "" {
			return spec.Kind(meant)
		}
	}
	fitting := func(kind spec.Kind) (n int) {
		for _, e := range v.n.entries {
			if keys.Find(v.desc.Keys, e.key, kind) != nil {
				n++
			}
		}
		return n
	}
	return slices.MaxFunc(spec.Kinds(), func(a, b spec.Kind) int { return fitting(a) - fitting(b) })
}

func (d *draft) isTags() bool { return d.spec.Kind == spec.Tags }
