package exporter

import (
	"time"

	"go.opentelemetry.io/otel/attribute"

	"feeder/internal/ops/status"
)

// seen is a pipeline's state as it was some time ago.
type seen struct {
	status.Pipeline
	ago time.Duration
}

type emit func(value float64, labels ...attribute.KeyValue)

func (e emit) known(value *float64) {
	if value != nil {
		e(*value)
	}
}

func (e emit) time(t time.Time, labels ...attribute.KeyValue) {
	if !t.IsZero() {
		e(float64(t.UnixMilli())/1000, labels...)
	}
}

// count leaves out a zero that may only mean that the state could not be read.
func (e emit) count(p seen, n int64) {
	if n > 0 || p.Error == "" {
		e(float64(n))
	}
}

func one(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

// A gauge emits nothing where it does not apply, or is not known.
type gauge struct {
	name, unit, help string
	read             func(p seen, e emit)
}

func gauges() []gauge { return append(timeGauges(), stateGauges()...) }

func timeGauges() []gauge {
	return []gauge{
		{"sync_duration", "s", "How long the latest run worked", func(p seen, e emit) { e.known(p.Times.Sync) }},
		{"publish_delay", "s", "From upstream being ready to the publish being confirmed", func(p seen, e emit) { e.known(p.Times.Publish) }},
		{"end_to_end_delay", "s", "From the newest source event to the publish being confirmed", func(p seen, e emit) {
			e.known(p.Times.EndToEnd)
		}},
		{"freshness", "s", "Since the end of the time that the live data covers", func(p seen, e emit) {
			if p.FreshnessSeconds != nil {
				e(float64(*p.FreshnessSeconds) + p.ago.Seconds())
			}
		}},
		{"freshness_limit", "s", "The freshness past which the pipeline is stale", func(p seen, e emit) {
			if p.FreshnessLimitSeconds > 0 {
				e(float64(p.FreshnessLimitSeconds))
			}
		}},
		{"published_timestamp", "s", "When the live version was published", func(p seen, e emit) {
			if p.Live != nil {
				e.time(p.Live.PublishedAt)
			}
		}},
		{"last_run_timestamp", "s", "When the latest run ended, with its outcome", func(p seen, e emit) {
			if p.LastRun != nil {
				e.time(p.LastRun.Times.End, attribute.String("outcome", string(p.LastRun.Outcome)))
			}
		}},
		{"next_run_timestamp", "s", "When the schedule fires next", func(p seen, e emit) { e.time(p.NextRun) }},
		{"probe_timestamp", "s", "When the latest probe was made", func(p seen, e emit) {
			if p.Probe != nil {
				e.time(p.Probe.At)
			}
		}},
		{"lag", "s", "How long the oldest waiting message has waited", func(p seen, e emit) {
			switch {
			case p.Stream == nil || p.Stream.Topic == "":
			case p.Stream.Oldest.IsZero():
				e.count(p, 0)
			default:
				e(max(0, time.Since(p.Stream.Oldest).Seconds()))
			}
		}},
	}
}

func stateGauges() []gauge {
	return []gauge{
		{"readable", "", "1 if all of the state could be read", func(p seen, e emit) {
			e(float64(one(p.Error == "")), attribute.String("kind", string(p.Kind)))
		}},
		{"alerts", "", "Alerts that are firing", func(p seen, e emit) { e.count(p, int64(len(p.Alerts))) }},
		{"alert", "", "1 for each alert that is firing", func(p seen, e emit) {
			for _, alert := range p.Alerts {
				e(1, attribute.String("alert", string(alert.Name)))
			}
		}},
		{"rows", "", "Rows that are live", func(p seen, e emit) {
			if p.Live != nil {
				e.count(p, p.Live.Rows)
			}
		}},
		{"dead_letters", "", "Dead letters that are stored", func(p seen, e emit) { e.count(p, p.DeadLetters) }},
		{"lag_messages", "", "Messages that wait in Kafka", func(p seen, e emit) {
			if p.Stream != nil && p.Stream.Topic != "" {
				e.count(p, p.Stream.Waiting)
			}
		}},
		{"running", "", "Runs that are going", func(p seen, e emit) { e.count(p, int64(len(p.Running))) }},
		{"skipped_runs", "", "Scheduled runs that were skipped, as the last was still going", func(p seen, e emit) { e.count(p, p.SkippedRuns) }},
		{"schedule_paused", "", "1 while the schedule is paused", func(p seen, e emit) { e.count(p, one(p.SchedulePaused)) }},
		{"probe_ok", "", "1 if the latest probe passed", func(p seen, e emit) {
			if p.Probe != nil {
				e(float64(one(p.Probe.OK)))
			}
		}},
	}
}
