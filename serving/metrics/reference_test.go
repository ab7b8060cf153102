package metrics

import (
	"testing"

	"go.opentelemetry.io/otel/metric"

	"feeder/test/docgen"
)

func TestMetricsReferenceIsCurrent(t *testing.T) {
	docgen.Metrics(t, "../../docs/reference/metrics.md", "serving", func(meter metric.Meter) error {
		_, err := New(meter, nil)
		return err
	})
}
