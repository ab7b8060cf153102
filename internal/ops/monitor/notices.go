package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"feeder/internal/ops/notify"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
)

// The parts that an alert can be about.
const (
	partRealtime = "realtime"
	partTemporal = "temporal"
	partLedger   = "ledger"
)

// subject identifies an alert from one poll to the next.
func subject(n notify.Notice) string { return n.Pipeline + "/" + n.Part + "/" + n.Alert }

func hasSubject(notices []notify.Notice, n notify.Notice) bool {
	return slices.ContainsFunc(notices, func(other notify.Notice) bool { return subject(other) == subject(n) })
}

// notices returns what a poll found firing. A service that all pipelines need raises one alert, not one for each.
func (s *Site) notices(v view) []notify.Notice {
	var all []notify.Notice
	add := func(p status.Pipeline, part string, a alerting.Alert) {
		n := notify.Notice{
			State: notify.Firing, Alert: string(a.Name), Severity: string(a.Name.Severity()), Site: s.Config.Site, Pipeline: p.Name, Part: part,
			Message: a.Message, Since: cmp.Or(a.Since, v.at).UTC(), Run: s.alertURL(p, a), Runbook: s.RunbookURL(a.Name),
		}
		if n.Since.After(v.at) { // another host's clock
			n.Since = v.at
		}
		if !hasSubject(all, n) {
			all = append(all, n)
		}
	}
	if v.temporal != nil {
		add(status.Pipeline{}, partTemporal, unreadable(v.temporal, v.at))
	}
	if v.ledger != nil {
		add(status.Pipeline{}, partLedger, unreadable(v.ledger, v.at))
		return all
	}
	for _, p := range v.pipelines {
		for _, a := range p.Alerts {
			if a.Realtime {
				add(p.Pipeline, partRealtime, a)
			} else {
				add(p.Pipeline, "", a)
			}
		}
		if p.err != nil {
			add(p.Pipeline, "", unreadable(p.err, v.at))
		}
	}
	return all
}

// alertURL leads to the alert's run or, where it has none, to the pipeline's last, or else to the list of runs.
func (s *Site) alertURL(p status.Pipeline, a alerting.Alert) string {
	switch {
	case s.TemporalUI == "":
		return ""
	case a.Workflow != "":
		return s.RunURL(a.Workflow, a.Run)
	case p.LastRun != nil && p.LastRun.Workflow != "":
		return s.RunURL(p.LastRun.Workflow, p.LastRun.Run)
	}
	return s.workflowsURL()
}

// rulesOut reports whether a poll that did not find an alert could have. What cannot be read has not ended.
func (v view) rulesOut(n notify.Notice) bool {
	if n.Pipeline == "" {
		return true
	}
	i := slices.IndexFunc(v.pipelines, func(p polledPipeline) bool { return p.Name == n.Pipeline })
	switch name := alerting.Name(n.Alert); {
	case v.ledger != nil:
		return false
	case i < 0:
		return true // it has left the config
	case v.pipelines[i].err != nil:
		return false
	case name == alerting.NoProgress:
		// Each retry of a hung step starts its clock again, which is no recovery.
		return v.temporal == nil && !slices.ContainsFunc(v.pipelines[i].Running, func(r status.Run) bool { return r.Attempt > 1 && !waits(r) })
	default:
		needTemporal := []alerting.Name{alerting.Overlapping, alerting.Schedule, alerting.Config, alerting.Restored}
		return v.temporal == nil || !slices.Contains(needTemporal, name)
	}
}

// changes returns what a receiver has yet to hear, given what it has been told and the last two polls.
// An alert ends, and unreadable begins, only once both polls agree, so that a blip wakes nobody.
func changes(told map[string]notify.Notice, before, now round) []notify.Notice {
	var news []notify.Notice
	for _, n := range now.firing {
		if _, known := told[subject(n)]; !known && (n.Alert != string(alerting.Unreadable) || hasSubject(before.firing, n)) {
			n.ID = fmt.Sprintf("%016x", xxh3.HashString(n.Site+"/"+subject(n)+n.Since.Format(time.RFC3339Nano)))
			news = append(news, n)
		}
	}
	for _, n := range told {
		if before.ended(n) && now.ended(n) {
			n.State, n.Until = notify.Resolved, now.at
			news = append(news, n)
		}
	}
	slices.SortStableFunc(news, func(a, b notify.Notice) int {
		return cmp.Or(cmp.Compare(a.State, b.State), cmp.Compare(subject(a), subject(b)))
	})
	return news
}

// A round is a poll and its alerts. The zero round knows nothing.
type round struct {
	view
	firing []notify.Notice
}

func (r round) ended(n notify.Notice) bool {
	return !r.at.IsZero() && !hasSubject(r.firing, n) && r.rulesOut(n)
}
