package config

import (
	"net/url"
	"slices"
	"time"
)

// Monitor is the `monitor:` section without its receivers.
type Monitor struct {
	// Every is the time between looks at the pipelines, and ProbeEvery that between probes.
	Every, ProbeEvery time.Duration
	// NoProgressAfter is how long a run may get no further.
	NoProgressAfter time.Duration
	// DeadLetters is by how many a pipeline's dead letters may grow in DeadLettersWithin.
	DeadLetters       int64
	DeadLettersWithin time.Duration
	// TemporalUI, Runbook and Serving are URLs with no credentials and no final slash, or empty.
	TemporalUI, Runbook, Serving string
}

// ReceiverKind is the protocol that a receiver speaks.
type ReceiverKind string

// The kinds of receiver.
const (
	Webhook      ReceiverKind = "webhook"
	Slack        ReceiverKind = "slack"
	Alertmanager ReceiverKind = "alertmanager"
)

// Receiver is where alerts are sent.
type Receiver struct {
	// Name stands for it in logs and in the ledger.
	Name       string
	Kind       ReceiverKind
	URL, Token Secret
	// TLS is nil where the config has no settings for it. An https URL then trusts the system's roots.
	TLS *TLS
}

// Monitor returns the `monitor:` section. A setting that is left out, or whose variable is unset, has its default.
func (c *Config) Monitor() Monitor { return c.monitor }

// Receivers returns where alerts go. It needs every variable of the `monitor:` section.
func (c *Config) Receivers() ([]Receiver, error) {
	if err := c.monitorUnset.err(); err != nil {
		return nil, err
	}
	return slices.Clone(c.receivers), nil
}

func defaultMonitor() Monitor {
	return Monitor{Every: 30 * time.Second, ProbeEvery: time.Minute, NoProgressAfter: 2 * time.Minute, DeadLetters: 10, DeadLettersWithin: time.Hour}
}

// readMonitor keeps its unset variables apart, so that a run by hand needs no webhook's URL.
func (c *Config) readMonitor(v value) {
	const shortest = 100 * time.Millisecond
	m := &c.monitor
	c.monitorUnset = v.r.unsetApart(func() {
		v.fields(keys{
			"every":               set(&m.Every, lasting(shortest)),
			"probe_every":         set(&m.ProbeEvery, lasting(shortest)),
			"no_progress_after":   set(&m.NoProgressAfter, lasting(time.Second)),
			"dead_letters_growth": set(&m.DeadLetters, atLeast[int64](0)),
			"dead_letters_within": set(&m.DeadLettersWithin, lasting(time.Second)),
			"temporal_ui":         set(&m.TemporalUI, publicURL("https://temporal.internal", "it is shown in alerts")),
			"runbook":             set(&m.Runbook, publicURL("https://git.internal/feeder/docs/runbook.md", "it is shown in alerts")),
			"serving":             set(&m.Serving, publicURL("http://host:8080", "the probe sends `serving.token`")),
			"receivers":           c.readReceivers,
		})
	})
}

func publicURL(example, why string) func(value) (string, bool) {
	return func(v value) (string, bool) {
		u, ok := v.baseURL(example)
		if !ok {
			return "", false
		}
		if u.User != nil {
			v.fail("the URL takes no user or password: %s", why)
			return "", false
		}
		return withoutSecrets(u), true
	}
}

func (c *Config) readReceivers(v value) {
	for _, entry := range v.entries(`a mapping of names, such as {on-call: {slack: "${SLACK_URL}"}}`) {
		if !validName(entry.key) {
			entry.fail("is not a valid name: %s", nameRule)
		}
		c.receivers = append(c.receivers, entry.receiver())
	}
}

func (v value) receiver() Receiver {
	r := Receiver{Name: v.key}
	var address url.URL
	readURL := func(v value) {
		if r.Kind != "" {
			v.fail("this receiver has %s already: give each its own name", r.Kind)
			return
		}
		r.Kind = ReceiverKind(v.key)
		text, ok := v.text()
		if u, valid := parseURL(text, "http", "https"); ok && valid {
			r.URL, address = NewSecret(text), *u
		} else if ok {
			v.fail("expected a URL such as https://host/path%s", escapeHint)
		}
	}
	f := v.fields(keys{
		"webhook":      readURL,
		"slack":        readURL,
		"alertmanager": readURL,
		"token":        set(&r.Token, value.token),
		"tls":          set(&r.TLS, value.tls),
	})
	if f != nil && !slices.ContainsFunc(words([]ReceiverKind{Webhook, Slack, Alertmanager}), f.mentions) {
		v.fail("needs one of webhook, slack and alertmanager, with its URL")
	}
	if address.User != nil && f.has("token") {
		v.fail("has both a token and a user in its URL, and only one can be sent")
	}
	v.checkScheme(address.Scheme+"://", r.TLS)
	return r
}

// HasTemporal reports whether the config names a Temporal, which one that is only for serving need not.
func (c *Config) HasTemporal() bool {
	_, ok := c.connections[string(temporalService)]
	return ok
}
