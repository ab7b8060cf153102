// Package kafka reads and writes Kafka topics. It reads committed messages only,
// commits an offset only once its batch is applied, and never passes over a gap unasked.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/IBM/sarama"
)

// Options say how to reach a cluster.
type Options struct {
	Brokers []string
	// TLS is nil for plain text.
	TLS *tls.Config
	// Mechanism is "", "PLAIN", "SCRAM-SHA-256" or "SCRAM-SHA-512".
	Mechanism          string
	Username, Password string
}

// Client is a cluster. It is safe for concurrent use.
type Client struct {
	options Options
	// life ends at Close, and every connection with it.
	life  context.Context
	end   context.CancelFunc
	calls sync.WaitGroup
	// admission orders the start of a call and Close.
	admission sync.Mutex

	mu       sync.Mutex
	shared   sarama.Client
	producer sarama.SyncProducer
}

var errClosed = errors.New("the client is closed")

// New returns a client that connects when it is first used, and again after a failure.
func New(options Options) *Client {
	life, end := context.WithCancel(context.Background())
	return &Client{options: options, life: life, end: end}
}

// Close drops every connection, which fails the calls that still run.
func (c *Client) Close() error {
	c.admission.Lock()
	c.end()
	c.admission.Unlock()
	c.calls.Wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	// Both would only report that their connections are gone.
	if c.producer != nil {
		_ = c.producer.Close()
	}
	if c.shared != nil {
		_ = c.shared.Close()
	}
	c.producer, c.shared = nil, nil
	return nil
}

// call runs f on the shared connections. Sarama takes no context, so when ctx ends f is left to finish alone.
func call[T any](ctx context.Context, c *Client, topic string, f func(sarama.Client) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	c.admission.Lock()
	if c.life.Err() != nil {
		done <- outcome{err: errClosed}
	} else if ctx.Err() == nil {
		c.calls.Go(func() {
			var out outcome
			var client sarama.Client
			if client, out.err = c.connect(); out.err == nil {
				out.value, out.err = f(client)
			}
			done <- out
		})
	}
	c.admission.Unlock()

	select {
	case out := <-done:
		return out.value, c.explain(topic, out.err)
	case <-ctx.Done():
		var zero T
		return zero, c.explain(topic, ctx.Err())
	}
}

func (c *Client) connect() (sarama.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shared == nil {
		config, err := c.options.config(c.life)
		if err != nil {
			return nil, err
		}
		if c.shared, err = sarama.NewClient(c.options.Brokers, config); err != nil {
			return nil, err
		}
	}
	return c.shared, nil
}

func (c *Client) place(topic string) string {
	return fmt.Sprintf("Kafka at %s, topic %q", strings.Join(c.options.Brokers, ","), topic)
}
