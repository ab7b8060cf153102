// Package testwait lets a test wait for what another process does.
package testwait

import (
	"testing"
	"time"
)

// Timeout is far more than anything takes on a busy machine, so it only ends a test that would hang.
const Timeout = 3 * time.Minute

// Until returns once holds is true, and fails the test when Timeout runs out.
// It asks often at first. A costly question is asked less often, to leave the cores to what is waited for.
func Until(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := 5 * time.Millisecond; ; pause = min(pause+time.Millisecond, 25*time.Millisecond) {
		asked := time.Now()
		if holds() {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
		<-time.After(pause + min(3*time.Since(asked), 200*time.Millisecond))
	}
}
