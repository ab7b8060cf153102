package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/IBM/sarama"
	"github.com/cenkalti/backoff/v5"

	"feeder/internal/fault"
)

// explain adds the place to an error, and marks it if no retry can mend it.
func (c *Client) explain(topic string, err error) error {
	if err == nil {
		return nil
	}
	place := c.place(topic)
	if advice := misconfigured(err); advice != "" {
		return fault.Config.Errorf("%s: %s: %w", place, advice, err)
	}
	switch {
	case isAny(err, sarama.ErrOutOfBrokers) && isAny(err, io.EOF, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s: the broker hung up (check whether it expects TLS or SASL): %w", place, err)
	case isAny(err, sarama.ErrOutOfBrokers):
		return fmt.Errorf("%s: no broker answers: %w", place, err)
	}
	return fmt.Errorf("%s: %w", place, err)
}

// misconfigured returns advice for an error that comes from the settings, and "" for any other.
func misconfigured(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, invalid := errors.AsType[sarama.ConfigurationError](err)
	switch {
	case untrusted, notTLS:
		return "check the connection's TLS settings"
	case invalid:
		return "check the connection's settings"
	case isAny(err, sarama.ErrUnknownTopicOrPartition, sarama.ErrInvalidTopic, sarama.ErrInvalidPartition):
		return "no such topic or partition (check the name, or create it)"
	case isAny(err, sarama.ErrSASLAuthenticationFailed):
		return "check the username and password"
	case isAny(err, sarama.ErrUnsupportedSASLMechanism, sarama.ErrIllegalSASLState):
		return "check the SASL mechanism"
	case isAny(err, sarama.ErrTopicAuthorizationFailed, sarama.ErrGroupAuthorizationFailed, sarama.ErrClusterAuthorizationFailed):
		return "grant the user access to the topic and the group"
	case isAny(err, sarama.ErrInvalidGroupId, sarama.ErrInvalidSessionTimeout, sarama.ErrInconsistentGroupProtocol):
		return "check the consumer group, and the broker's limits on it"
	}
	return ""
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// persist repeats a read a few times with fresh metadata, which gets it past a new leader or a connection that went stale.
func persist[T any](ctx context.Context, client sarama.Client, topic string, read func() (T, error)) (T, error) {
	again := false
	value, err := backoff.Retry(ctx, func() (value T, err error) {
		if again {
			if err := client.RefreshMetadata(topic); err != nil {
				return value, backoff.Permanent(err)
			}
		}
		again = true
		value, err = read()
		if fault.KindOf(err) != "" || isAny(err, sarama.ErrOffsetOutOfRange, sarama.ErrOutOfBrokers, errTopicReplaced) {
			err = backoff.Permanent(err)
		}
		return value, err
	}, backoff.WithMaxTries(retries+1), backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: retryBackoff, Multiplier: 2, MaxInterval: requestTimeout,
	}))
	if err != nil && ctx.Err() != nil {
		return value, ctx.Err()
	}
	return value, err
}
