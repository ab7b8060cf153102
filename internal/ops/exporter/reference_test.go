package exporter

import (
	"testing"

	"go.opentelemetry.io/otel/metric"

	"feeder/test/docgen"
)

func TestMetricsReferenceIsCurrent(t *testing.T) {
	docgen.Metrics(t, "../../../docs/reference/metrics.md", "pipelines", func(meter metric.Meter) error {
		return Register(meter, "", nil)
	})
}
