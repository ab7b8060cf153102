package config

import (
	"slices"
	"strings"

	"feeder/internal/spec"
)

// rank notes in features where each is named, for checkFeatures.
func (v value) rank(features *[]mention) spec.Rank {
	var r spec.Rank
	f := v.fields(&r, readers{
		"linear":   func(v value) { r.Linear = v.weights(features) },
		"http":     func(v value) { r.URL, _, _ = v.httpURL() },
		"features": func(v value) { r.Features = v.featureNames(features) },
		"headers":  func(v value) { r.Headers = revealed(v.headers()) },
	})
	switch ways := f.among("linear", "model", "http"); {
	case f == nil:
	case len(ways) > 1:
		v.fail("set one of linear, model and http, not %s", strings.Join(ways, " and "))
	case len(ways) == 1:
		for key, way := range map[string]string{"marker": "model", "features": "http", "headers": "http"} {
			if f.has(key) && way != ways[0] {
				f[key].fail("applies only with %s, not with %s", way, ways[0])
			}
		}
	case len(f) == len(f.among("marker", "features", "headers")):
		v.fail("say how to rank, as in `model: models/ranker`, `linear: {recall: 1}` or `http: URL`, or leave rank out")
	}
	if r.Model.File != "" {
		r.Model.Root = v.r.dir
	} else {
		r.Model.Marker = ""
	}
	return r
}

func (v value) weights(features *[]mention) (weights map[string]float64) {
	if v.isEmpty() {
		v.fail("give a feature a weight, as in `linear: %s`", v.desc.Example)
	}
	v.into(&weights)
	named := v.got.columns
	// A cross without its quotes is cut in two at the comma, which has been reported.
	if len(weights) == len(named) {
		*features = append(*features, named...)
	}
	return weights
}

func (v value) featureNames(features *[]mention) []string {
	names, ok := listOf("feature")(v)
	if !ok {
		return nil
	}
	for i, item := range v.items() {
		*features = append(*features, mention{names[i], item})
	}
	return names
}

// checkFeatures refuses the names that nothing published could satisfy. A column is known only once it is published.
// Sources is nil if the scene's are in doubt.
func checkFeatures(features []mention, sources []string) {
	for _, m := range features {
		f, err := spec.ParseRankFeature(m.column)
		if err != nil {
			m.at.fail("%s", err)
			continue
		}
		both := func(prefix string) bool {
			return strings.HasPrefix(f.Operands[0], prefix) && strings.HasPrefix(f.Operands[1], prefix)
		}
		if f.Cross != "" && (both("user.") || both("item.")) {
			m.at.fail("%s() takes one column of the user and one of the item", f.Cross)
		}
		for _, name := range f.Operands {
			if source, ok := strings.CutPrefix(name, "recall."); ok && sources != nil && !slices.Contains(sources, source) {
				m.at.fail("the scene does not recall from %s (%s)", quote(source), suggest(source, sources))
			}
		}
	}
}

func (v value) registry() (any, bool) {
	if text, _ := v.text(); strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") {
		v.fail("expected the path of a directory: for a prediction server, write `http: URL` in place of model")
		return "", false
	}
	return fromText(value.sourceFile)(v)
}

func revealed(secrets map[string]Secret) map[string]string {
	if secrets == nil {
		return nil
	}
	texts := make(map[string]string, len(secrets))
	for name, secret := range secrets {
		texts[name] = secret.Reveal()
	}
	return texts
}
