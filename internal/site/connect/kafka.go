package connect

import (
	"context"
	"fmt"

	"feeder/internal/config"
	"feeder/internal/kafka"
	"feeder/internal/kafka/message"
)

// Kafka returns the client of the named connection. It does not dial, so a broker that
// is down shows in the first call. The caller must not close the client.
func (p *Pool) Kafka(ctx context.Context, name string) (*kafka.Client, error) {
	return shared(ctx, p, name, p.cfg.Kafka, newKafkaClient)
}

func newKafkaClient(k config.Kafka, local string) (*kafka.Client, error) {
	if k.Local {
		k.Brokers = []string{local}
	}
	tlsConfig, err := k.TLS.Config()
	if err != nil {
		return nil, err
	}
	return kafka.New(kafka.Options{
		Brokers:   k.Brokers,
		TLS:       tlsConfig,
		Mechanism: k.Mechanism,
		Username:  k.Username,
		Password:  k.Password.Reveal(),
	}), nil
}

// Registry returns the schema registry of the named Kafka connection. It is zero if that has none.
func (p *Pool) Registry(name string) (message.Registry, error) {
	settings, err := p.cfg.Kafka(name)
	if err != nil {
		return message.Registry{}, err
	}
	r := settings.Registry
	tlsConfig, err := r.TLS.Config()
	if err != nil {
		return message.Registry{}, fmt.Errorf("connection %s: schema_registry: %w", name, err)
	}
	return message.Registry{URL: r.URL, Username: r.Username, Password: r.Password.Reveal(), TLS: tlsConfig}, nil
}
