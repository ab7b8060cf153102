package config

import (
	"strings"

	"feeder/internal/spec"
)

func (v value) rank() (spec.Rank, bool) {
	var r spec.Rank
	marker := spec.Default("").Source.Marker
	f := v.fields(keys{
		"linear":   set(&r.Linear, value.weights),
		"model":    set(&r.Model.File, value.registry),
		"marker":   set(&marker, value.marker),
		"http":     func(v value) { r.URL, _, _ = v.httpURL("http://host:8080/predict") },
		"features": set(&r.Features, namesOf("feature")),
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
		r.Model.Root, r.Model.Marker = v.r.dir, marker
	}
	return r, true
}

func (v value) weights() (map[string]float64, bool) {
	const example = "{recall: 1, item.rating: 0.2}"
	if v.n.shape == nothing || v.n.shape == mapping && len(v.n.entries) == 0 {
		v.fail("give a feature a weight, as in `linear: %s`", example)
	}
	return byColumn(new([]mention), v, example, value.number), true
}

func (v value) registry() (string, bool) {
	if text, _ := v.text(); strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") {
		v.fail("expected the path of a directory: for a prediction server, write `http: URL` in place of model")
		return "", false
	}
	return v.sourceFile()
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
