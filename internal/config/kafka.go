package config

import (
	"cmp"
	"strings"
)

// Kafka says how to reach a Kafka cluster.
type Kafka struct {
	// Local means the local stack's broker. Only Registry is then set.
	Local bool
	// Brokers holds host:port of some of the brokers.
	Brokers []string
	// Mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, or empty for no SASL.
	Mechanism string
	Username  string
	Password  Secret
	// TLS is nil for plain TCP.
	TLS      *TLS
	Registry Registry
}

// Registry says how to reach a schema registry. It is zero where there is none.
type Registry struct {
	// URL has no user, password or final slash.
	URL      string
	Username string
	Password Secret
	// TLS is nil where the config has no settings for it. An https URL then trusts the system's roots.
	TLS *TLS
}

// Kafka returns the Kafka connection of that name.
func (c *Config) Kafka(name string) (Kafka, error) { return settingsOf[Kafka](c, name, kafkaService) }

func (k Kafka) describe() string { return "Kafka at " + location(k.Local, k.Brokers...) }

func (k Kafka) isLocal() bool { return k.Local }

func (v value) kafka() any {
	var k Kafka
	sound := v.r.sound(func() { v.endpoint(&k, k.readBrokers, readers{"schema_registry": k.Registry.read}) })
	sasl := k.Username != "" || !k.Password.IsZero() || k.Mechanism != ""
	switch {
	case !sound:
	case k.Local && len(k.Brokers) > 0:
		v.fail("give local or addresses, not both")
	case k.Local && (sasl || k.TLS != nil):
		v.fail("the local server takes no username, password, mechanism or tls")
	case sasl && (k.Username == "" || k.Password.IsZero()):
		v.fail("SASL needs both a username and a password")
	case sasl:
		k.Mechanism = cmp.Or(k.Mechanism, "PLAIN")
	}
	return k
}

func (k *Kafka) readBrokers(v value) {
	for _, item := range v.items() {
		text, ok := item.text()
		if !ok {
			continue
		}
		for part := range strings.SplitSeq(text, ",") {
			switch part = strings.TrimSpace(part); {
			case part == local:
				k.Local = true
			case validHostPort(part):
				k.Brokers = append(k.Brokers, part)
			case strings.Contains(part, "://"):
				item.fail("expected an address such as host:9092, without a scheme: tls, username and password are keys of their own")
			default:
				item.badAddress(part, "local or an address such as host:9092")
			}
		}
	}
}

func (r *Registry) read(v value) {
	var fromURL Registry
	readURL := func(v value) {
		if u, ok := v.baseURL(v.desc.Example); ok {
			password, _ := u.User.Password()
			r.URL, fromURL.Username, fromURL.Password = withoutSecrets(u), u.User.Username(), NewSecret(password)
		}
	}
	sound := v.r.sound(func() { v.fields(r, readers{"url": readURL}) })
	r.Username, r.Password = cmp.Or(r.Username, fromURL.Username), cmp.Or(r.Password, fromURL.Password)
	switch {
	case !sound:
	case r.Username == "" && !r.Password.IsZero():
		v.fail("a password needs a username")
	default:
		v.checkScheme(r.URL, r.TLS)
	}
}
