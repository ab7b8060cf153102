package kafka_test

import (
	"crypto/tls"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/kafka"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
)

func TestTLSWithEachMechanism(t *testing.T) {
	t.Parallel()
	broker, trust := stacktest.SecureKafka(t)
	refused := func(options kafka.Options, kind fault.Kind, advice string) {
		t.Helper()
		for name, err := range everyCall(t.Context(), newClient(t, options), "any") {
			if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), stacktest.KafkaPassword) {
				t.Errorf("%s by %q: got %v, want %q", name, options.Mechanism, err, advice)
			}
		}
	}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		options := kafka.Options{Brokers: []string{broker}, TLS: trust, Mechanism: mechanism, Username: stacktest.KafkaUser, Password: stacktest.KafkaPassword}
		top := topic{tb: t, client: newClient(t, options), name: mechanism}
		must(t, top.client.CreateTopic(t.Context(), top.name, 1))
		top.fill(0, 3)
		r := &reader{}
		leave := top.join(r, 0)
		testwait.Until(t, "the messages", func() bool { return len(r.messages()) == 3 })
		leave()

		options.Password += "-not"
		refused(options, fault.Config, "username and password")
	}
	refused(kafka.Options{Brokers: []string{broker}, TLS: &tls.Config{}}, fault.Config, "TLS settings")
	// A broker that only hangs up may as well be restarting.
	refused(kafka.Options{Brokers: []string{broker}, TLS: trust}, "", "TLS or SASL")
	refused(kafka.Options{Brokers: []string{broker}}, "", "TLS or SASL")
}
