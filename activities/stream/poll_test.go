package stream

import (
	"strconv"
	"testing"
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

func TestMessagesAloneDoNotWakeAResidentWorkflow(t *testing.T) {
	for _, kind := range []spec.Kind{spec.Features, spec.Rules} {
		// seen is the state after so many messages.
		seen := func(messages int64, version string, alerts ...alerting.Alert) string {
			at := time.Unix(messages, 0)
			shown := &status.Stream{Lag: consumer.Lag{Waiting: messages, Oldest: at}, Totals: receipt.Counts{Read: messages}, Watermark: at}
			if kind == spec.Rules {
				version = strconv.FormatInt(messages, 10)
			}
			polled, err := summarise(kind, Tended{At: at, Stream: shown, Alerts: alerts}, status.Pipeline{Live: &status.Version{ID: version}})
			if err != nil {
				t.Fatal(err)
			}
			return polled.State
		}
		first := seen(1, "a")
		if seen(2, "a") != first {
			t.Errorf("%s: a message wakes it", kind)
		}
		if seen(1, "a", alerting.Alert{Name: alerting.Lag}) == first {
			t.Errorf("%s: an alert does not wake it", kind)
		}
		if kind == spec.Features && seen(1, "b") == first {
			t.Error("a new baseline does not wake it")
		}
	}
}
