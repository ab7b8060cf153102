// Package redisfault decides, for every package that talks to Redis, which of its errors are final.
package redisfault

import (
	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
)

// Classify marks the errors that no retry can mend. Timeouts, lost connections,
// failovers and the like stay transient, and nil stays nil.
func Classify(err error) error {
	switch {
	case err == nil:
		return nil
	case redis.IsOOMError(err):
		return fault.Refused.Errorf("Redis is out of memory; raise maxmemory or lower keep.versions: %w", err)
	case redis.IsAuthError(err), redis.IsPermissionError(err):
		return fault.Config.Errorf("Redis refused the connection's credentials: %w", err)
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return fault.Corrupt.Errorf("something else has written to Feeder's keys: %w", err)
	}
	return err
}
