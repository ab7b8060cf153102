package pumpkin

import (
	"testing"

	"go.opentelemetry.io/otel/metric"

	"feeder/test/docgen"
)

func TestMetricsReferenceIsCurrent(t *testing.T) {
	docgen.Metrics(t, "../../docs/reference/metrics.md", "pumpkin", func(meter metric.Meter) error {
		_, err := newMetrics(meter, nil)
		return err
	})
}
