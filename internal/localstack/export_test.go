package localstack

import (
	"context"
	"syscall"
	"time"
)

// RedisDefinition is a real, quick server for tests to vary.
func RedisDefinition() Definition { return redis() }

// StopWithin is Down with a grace period that a test can afford to wait out.
func (s *Stack) StopWithin(ctx context.Context, service Service, sig syscall.Signal, grace time.Duration) error {
	srv, err := s.server(service)
	if err != nil {
		return err
	}
	return srv.pidFile().stop(ctx, sig, grace)
}
