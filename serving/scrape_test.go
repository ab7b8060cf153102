package serving_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// sample is one series, without the prefix of its name. A histogram's value is its count.
type sample struct {
	name   string
	labels map[string]string
	value  float64
}

type scrape []sample

func (c *client) scrape() (samples scrape) {
	c.t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(c.call("GET /metrics", "").want(200, "").body))
	must(c.t, err)
	for name, family := range families {
		name, ours := strings.CutPrefix(name, "feeder_serve_")
		if !ours {
			continue
		}
		for _, m := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range m.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			samples = append(samples, sample{name, labels, m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())})
		}
	}
	return samples
}

// sum adds up the series that a selector such as "answers_total step=normal" picks.
func (s scrape) sum(selector string) (total float64) {
	words := strings.Fields(selector)
	for _, sample := range s {
		differs := func(pair string) bool {
			label, value, _ := strings.Cut(pair, "=")
			return sample.labels[label] != value
		}
		if sample.name == words[0] && !slices.ContainsFunc(words[1:], differs) {
			total += sample.value
		}
	}
	return total
}

func (s scrape) values(name, label string) (values []string) {
	for _, sample := range s {
		if sample.name == name {
			values = append(values, sample.labels[label])
		}
	}
	return values
}

// labelNames has, for each metric, its labels in order with spaces between.
func (s scrape) labelNames() map[string]string {
	names := map[string]string{}
	for _, sample := range s {
		names[sample.name] = strings.Join(slices.Sorted(maps.Keys(sample.labels)), " ")
	}
	return names
}

// documentedMetrics is labelNames for the tables in docs/reference/metrics.md.
func documentedMetrics(t *testing.T) map[string]string {
	t.Helper()
	text, err := os.ReadFile("../docs/reference/metrics.md")
	must(t, err)
	names := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `feeder_serve_(\\w+)` \\|([^|]*)\\|").FindAllStringSubmatch(string(text), -1) {
		names[row[1]] = strings.Join(slices.Sorted(slices.Values(regexp.MustCompile(`\w+`).FindAllString(row[2], -1))), " ")
	}
	return names
}
