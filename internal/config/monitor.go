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

// readMonitor keeps its unset variables apart, so that a run by hand needs no webhook's URL.
func (c *Config) readMonitor(v value) {
	c.monitorUnset = v.r.unsetApart(func() { v.fields(&c.monitor, readers{"receivers": c.readReceivers}) })
}

func (v value) link() (string, bool) { return v.publicURL(v.desc.Example, "it is shown in alerts") }

func (v value) probed() (string, bool) {
	return v.publicURL(v.desc.Example, "the probe sends `serving.token`")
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
	f := v.fields(&r, readers{"webhook": readURL, "slack": readURL, "alertmanager": readURL})
	if f != nil && !f.mentions("webhook") && !f.mentions("slack") && !f.mentions("alertmanager") {
		v.fail("needs one of webhook, slack and alertmanager, with its URL")
	}
	if address.User != nil && f.has("token") {
		v.fail("has both a token and a user in its URL, and only one can be sent")
	}
	v.checkScheme(address.Scheme+"://", r.TLS)
	return r
}
