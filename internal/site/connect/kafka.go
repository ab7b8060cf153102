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
	return shared(ctx, p, p.kafka, name, p.kafkaSettings, newKafkaClient)
}

func (p *Pool) kafkaSettings(ctx context.Context, name string) (config.Kafka, error) {
	settings, err := p.cfg.Kafka(name)
	if err != nil || !settings.Local {
		return settings, err
	}
	address, err := p.localAddress(ctx, "kafka")
	if err != nil {
		return settings, fmt.Errorf("connection %s: %w", name, err)
	}
	settings.Brokers = []string{address}
	return settings, nil
}

func newKafkaClient(k config.Kafka) (*kafka.Client, error) {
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
