package metrics

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/metric/noop"

	"feeder/internal/record"
	"feeder/internal/spec"
	"feeder/serving/data"
	"feeder/serving/funnel"
)

// served shows items of a version, and reads the gauges by name and last label.
type served struct{ *Metrics }

func (s served) show(v *data.Version, n int, row func(i int) []record.Value) map[string]float64 {
	a := &funnel.Answer{Items: v}
	for i := range n {
		a.Rows = append(a.Rows, row(i))
	}
	s.shown.note("default", a, spec.Item{Category: "genre"})
	gauges := map[string]float64{}
	s.shown.report(func(name string, value float64, labels ...string) {
		if len(labels) > 0 {
			name += " " + labels[len(labels)-1]
		}
		gauges[name] = value
	})
	return gauges
}

func serve() served {
	m, _ := New(noop.Meter{}, nil) // A noop meter never fails.
	return served{m}
}

func version(columns ...record.Column) *data.Version {
	return &data.Version{Ref: data.Ref{Pipeline: "items"}, Schema: columns}
}

func TestDriftIsAgainstTheFirstRowsAndSurvivesANewSchema(t *testing.T) {
	price, stock := record.Column{Name: "price", Type: record.Int64}, record.Column{Name: "stock", Type: record.Int64}
	from := func(least int) func(int) []record.Value {
		return func(i int) []record.Value { return []record.Value{record.IntValue(int64(least + i%100))} }
	}
	s := serve()
	if got := s.show(version(price), windowRows-1, from(0)); !maps.Equal(got, map[string]float64{"categories_covered": 0, "feature.coverage price": 1}) {
		t.Errorf("before the window is full: %v", got)
	}
	if drift, ok := s.show(version(price), 3*windowRows, from(0))["feature.drift price"]; !ok || drift > 0.01 {
		t.Errorf("the same prices drift by %v (reported: %v)", drift, ok)
	}
	got := s.show(version(stock, price), windowRows, func(i int) []record.Value { return append([]record.Value{{}}, from(50)(i)...) })
	if got["feature.drift price"] < 0.25 || got["feature.coverage price"] != 1 || got["feature.coverage stock"] != 0 {
		t.Errorf("with higher prices in another column: %v", got)
	}
	got = s.show(version(price), windowRows, from(0))
	if _, stale := got["feature.coverage stock"]; stale || got["feature.drift price"] > 0.01 {
		t.Errorf("after a rollback: %v", got)
	}
}

func TestACategoryIsCoveredForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, v := serve(), version(record.Column{Name: "genre", Type: record.Int64})
		covered := func(categories int) float64 {
			return s.show(v, categories, func(i int) []record.Value { return []record.Value{record.IntValue(int64(i))} })["categories_covered"]
		}
		many := covered(maxCovered + 1)
		time.Sleep(coverageWindow)
		still := covered(3)
		time.Sleep(time.Second)
		if later := covered(0); many != maxCovered || still != maxCovered || later != 3 {
			t.Errorf("got %v, %v and %v", many, still, later)
		}
	})
}
