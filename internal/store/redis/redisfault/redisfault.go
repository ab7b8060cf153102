// Package redisfault decides, for every package that talks to Redis, which of its errors are final.
package redisfault

import (
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
)

// Classify marks the errors that no retry can mend. Timeouts, lost connections,
// failovers and the like stay transient, and nil stays nil.
func Classify(err error) error {
	switch {
	case err == nil:
		return nil
	case redis.IsOOMError(err), says(err, "OOM command not allowed"):
		return fault.Refused.Errorf("Redis is out of memory; raise maxmemory or lower keep.versions: %w", err)
	case IsDenied(err):
		return fault.Config.Errorf("Redis refused the connection's user a command or a key (run: feeder check --connect): %w", err)
	case redis.IsAuthError(err):
		return fault.Config.Errorf("Redis refused the connection's credentials: %w", err)
	case redis.HasErrorPrefix(err, "WRONGTYPE"), says(err, "WRONGTYPE Operation"):
		return fault.Corrupt.Errorf("something else has written to Feeder's keys: %w", err)
	}
	return err
}

// IsDenied reports whether the user lacks a right, or the server has had the command removed.
func IsDenied(err error) bool {
	return redis.IsPermissionError(err) ||
		says(err, "NOPERM", "ERR unknown command", "ACL failure in script", "The user executing the script can't")
}

// says looks anywhere in a server's error, since Redis 6.2 puts a script's name and line before it.
func says(err error, phrases ...string) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(reply.Error(), phrase) })
}
