package notify

import (
	"cmp"
	"path"
	"time"
)

const (
	alertsPath = "/api/v2/alerts"
	// alertLife is how long Alertmanager keeps an alert without a reminder. Its own five minutes
	// would announce that all is well as soon as the monitors had died.
	alertLife = 24 * time.Hour
)

type postable struct {
	// A label that is empty is as if missing.
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

func postables(notices []Notice, now time.Time) []postable {
	alerts := make([]postable, len(notices))
	for i, n := range notices {
		alerts[i] = postable{
			Labels:      map[string]string{"alertname": n.Alert, "severity": n.Severity, "site": n.Site, "pipeline": n.Pipeline, "part": n.Part},
			Annotations: map[string]string{"summary": n.title(), "description": n.Message, "runbook_url": n.Runbook},
			StartsAt:    n.Since, EndsAt: cmp.Or(n.Until, now.Add(alertLife)), GeneratorURL: n.Run,
		}
	}
	return alerts
}

func (n Notice) title() string {
	return path.Join(n.Site, n.Pipeline, n.Part) + ": " + n.Alert
}
