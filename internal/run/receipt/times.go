package receipt

import (
	"cmp"
	"slices"
	"time"
)

// Times marks a run's way from upstream to its readers. A time not reached is left out.
type Times struct {
	// UpstreamReady is when the input was complete.
	UpstreamReady time.Time `json:"upstream_ready,omitzero"`
	Start         time.Time `json:"start"`
	// Began is when it had its input and the lease, and so waited no longer.
	Began time.Time `json:"began,omitzero"`
	// Writing is when the first row could be sent to the target.
	Writing time.Time `json:"writing,omitzero"`
	// Written is when the target had acknowledged every row.
	Written time.Time `json:"written,omitzero"`
	// Loaded is when the version was live in the target.
	Loaded time.Time `json:"loaded,omitzero"`
	// Searchable is when a search found what a sync had written.
	Searchable time.Time `json:"searchable,omitzero"`
	// Confirmed is when a reader had seen it.
	Confirmed time.Time `json:"confirmed,omitzero"`
	End       time.Time `json:"end"`
}

// Delays are three of a pipeline's four times, in seconds. The fourth is freshness, which belongs to no run.
// Each is nil unless both of its timestamps are known.
type Delays struct {
	// Sync runs from when the run stopped waiting to its end.
	Sync *float64 `json:"sync_seconds"`
	// Publish runs from when upstream was ready, and EndToEnd from the newest source event that the data covers,
	// to when a reader had seen it. Only a run that published has them.
	Publish  *float64 `json:"publish_delay_seconds"`
	EndToEnd *float64 `json:"end_to_end_seconds"`
}

// Delays computes each from its own two timestamps.
func (r Receipt) Delays() Delays {
	between := func(from, to time.Time) *float64 {
		if from.IsZero() || to.IsZero() {
			return nil
		}
		return new(max(0, to.Sub(from).Seconds()))
	}
	d := Delays{Sync: between(r.Times.Began, r.Times.End)}
	switch {
	case r.Outcome != Published:
	case r.Action == Realtime && r.Events != nil:
		d.EndToEnd = between(r.Events.Watermark, r.Times.Written)
	default:
		d.Publish, d.EndToEnd = between(r.Times.UpstreamReady, r.Times.Confirmed), between(r.Covers, r.Times.Confirmed)
	}
	return d
}

// Span is the time that a step took, with its retries and its wait for a worker.
type Span struct {
	Step  string    `json:"step"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Tasks is set if it stands for several activities.
	Tasks  int  `json:"tasks,omitempty"`
	Failed bool `json:"failed,omitempty"`
}

// Timeline is a run's steps.
type Timeline []Span

// maxSpans keeps the receipt of a long sync small.
const maxSpans = 40

// Add appends a span or, once there are many, stretches the last of the same step over it.
func (t *Timeline) Add(span Span) {
	if len(*t) >= maxSpans {
		for i, last := range slices.Backward(*t) {
			if last.Step == span.Step {
				span.Start, span.Tasks = last.Start, cmp.Or(last.Tasks, 1)+cmp.Or(span.Tasks, 1)
				(*t)[i] = span
				return
			}
		}
	}
	*t = append(*t, span)
}
