package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"

	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
)

// A pipeline is a status, with the judgements that the pages show.
type pipeline struct{ status.Pipeline }

// A badge is a word and its colour.
type badge struct {
	Text string
	Tone tone
}

// State is the one thing to know of the pipeline. One that could not be read is never called fine.
func (p pipeline) State() badge {
	switch alerts := attend(p.Pipeline).Alerts; {
	case len(alerts) == 1:
		return badge{strings.ReplaceAll(string(alerts[0].Name), "_", " "), alerts[0].Tone()}
	case len(alerts) > 1:
		return badge{english.Plural(len(alerts), "alert", ""), bad}
	case p.Error != "":
		return badge{"unknown", warn}
	case len(p.Running) > 0:
		return badge{"running", busy}
	case p.Live == nil:
		return badge{"unpublished", plain}
	case p.Paused:
		return badge{"rolled back", warn}
	case p.SchedulePaused:
		return badge{"paused", warn}
	}
	return badge{"ok", good}
}

// Freshness is the age of the live data, as a part of its limit.
func (p pipeline) Freshness() bar {
	const nearly = 0.8
	switch {
	case p.Live == nil && p.Error != "":
		return bar{Note: "unknown"}
	case p.Live == nil:
		return bar{Note: "nothing is published"}
	case p.FreshnessSeconds == nil:
		return bar{Note: "covers no stated time"}
	case p.FreshnessLimitSeconds == 0:
		return bar{Value: age(p.FreshnessSeconds), Note: "no limit"}
	}
	b := bar{Value: age(p.FreshnessSeconds), Note: "of " + age(&p.FreshnessLimitSeconds), Tone: good}
	if b.Length = ratio(float64(*p.FreshnessSeconds), float64(p.FreshnessLimitSeconds)); b.Length > 1 {
		b.Tone, b.Note = bad, "over "+age(&p.FreshnessLimitSeconds)
	} else if b.Length >= nearly {
		b.Tone = warn
	}
	return b
}

type alert struct {
	alerting.Alert
	Pipeline string
}

// Tone follows the severity.
func (a alert) Tone() tone {
	if a.Name.Severity() == alerting.Warning {
		return warn
	}
	return bad
}

type running struct {
	status.Run
	Pipeline string
}

// unread is an error, and the pipelines that share it.
type unread struct {
	Error     string
	Pipelines []string
}

// attention is what comes first on a page.
type attention struct {
	Alerts  []alert
	Unread  []unread
	Running []running
}

func attend(states ...status.Pipeline) (a attention) {
	for _, s := range states {
		for _, firing := range s.Alerts {
			// One store that is down would otherwise fill the page with the same alert.
			if firing.Name != alerting.Unreadable {
				a.Alerts = append(a.Alerts, alert{firing, s.Name})
			}
		}
		for _, run := range s.Running {
			a.Running = append(a.Running, running{run, s.Name})
		}
		if i := slices.IndexFunc(a.Unread, func(u unread) bool { return u.Error == s.Error }); i >= 0 {
			a.Unread[i].Pipelines = append(a.Unread[i].Pipelines, s.Name)
		} else if s.Error != "" {
			a.Unread = append(a.Unread, unread{s.Error, []string{s.Name}})
		}
	}
	slices.SortStableFunc(a.Alerts, func(x, y alert) int { return cmp.Or(cmp.Compare(x.Tone(), y.Tone()), x.Since.Compare(y.Since)) })
	return a
}

type overview struct {
	attention
	Pipelines []pipeline
	Traffic   traffic
}

// Verdict is the page's headline.
func (o overview) Verdict() badge {
	var troubles []string
	worst := warn
	if len(o.Alerts) > 0 {
		troubles, worst = append(troubles, english.Plural(len(o.Alerts), "alert is", "alerts are")+" firing"), o.Alerts[0].Tone()
	}
	unknown := 0
	for _, u := range o.Unread {
		unknown += len(u.Pipelines)
	}
	if unknown > 0 {
		troubles, worst = append(troubles, english.Plural(unknown, "pipeline", "")+" could not be read in full"), bad
	}
	if o.Traffic.Error != "" {
		troubles, worst = append(troubles, "serving does not answer"), bad
	} else if o.Traffic.Troubled() {
		troubles = append(troubles, "serving is degraded")
	}
	switch text := english.WordSeries(troubles, "and"); {
	case text != "":
		return badge{strings.ToUpper(text[:1]) + text[1:], worst}
	case !slices.ContainsFunc(o.Pipelines, func(p pipeline) bool { return p.Live != nil }):
		return badge{"Nothing is published yet", plain}
	}
	return badge{"No alert is firing", good}
}

func (c *Console) overview(w http.ResponseWriter, r *http.Request) {
	var (
		o    overview
		both sync.WaitGroup
	)
	both.Go(func() { o.Traffic = c.Serving.traffic(r.Context(), "", fewCategories) })
	states := c.poll(r.Context())
	both.Wait()
	o.attention = attend(states...)
	for _, s := range states {
		o.Pipelines = append(o.Pipelines, pipeline{s})
	}
	c.render(w, r, http.StatusOK, page{template: "overview", Title: o.Verdict().Text, Live: true, Body: o})
}
