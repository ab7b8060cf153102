// Package stacktest gives tests real servers, run by the same code as `feeder up`.
//
// All test processes of one user share one set of servers, so a test keeps to its own
// Site and never flushes or reconfigures them. One that must do so takes a Private stack.
// With -short, a test that asks for a server is skipped.
package stacktest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"feeder/internal/localstack"
)

// testOnly defines the services that tests can ask for but `feeder up` does not offer.
func testOnly() []localstack.Definition {
	return []localstack.Definition{postgres(), mysqlServer(), seaweedFS(), FullMilvus()}
}

// joined is set by Main before any test runs.
var joined *pool

// uninstallable maps a stack.Service to its install error, so that it is tried once per process.
var uninstallable sync.Map

// Main runs a package's tests, and stops the shared servers if no other test process remains:
//
//	func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }
func Main(m *testing.M) int {
	cache, err := os.UserCacheDir()
	if err == nil {
		joined, err = join(filepath.Join(cache, "feeder-test"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "stacktest:", err)
		return 1
	}
	code := m.Run()
	if err := joined.leave(); err != nil {
		fmt.Fprintln(os.Stderr, "stacktest:", err)
		return max(code, 1)
	}
	return code
}

// Address returns the host:port of a shared server, which it installs and starts if need be.
func Address(tb testing.TB, service localstack.Service) string {
	tb.Helper()
	return Up(tb, open(Home(tb)), service)[0].Address
}

// Home returns the shared stack's home, which a child process can use as FEEDER_HOME.
// It starts nothing.
func Home(tb testing.TB) string {
	tb.Helper()
	return current(tb).sharedHome()
}

// Private returns a stack of the test's own with the named services, if any, running.
// Its Home works as FEEDER_HOME too. Whatever runs in it is stopped when the test ends.
func Private(tb testing.TB, services ...localstack.Service) *localstack.Stack {
	tb.Helper()
	home, err := current(tb).newPrivateHome()
	if err != nil {
		tb.Fatal(err)
	}
	s := open(home)
	tb.Cleanup(func() {
		if err := discard(s); err != nil {
			tb.Error(err)
		}
	})
	if len(services) > 0 {
		Up(tb, s, services...)
	}
	return s
}

// Up is Stack.Up for a test. A server that cannot be installed makes the test Skip,
// and one that does not start fails it.
func Up(tb testing.TB, s *localstack.Stack, services ...localstack.Service) []localstack.Status {
	tb.Helper()
	for _, service := range services {
		if err, known := uninstallable.Load(service); known {
			Skip(tb, fmt.Sprint(err))
		}
	}
	// Not tb.Context: it has ended by the time that cleanups ask for an address.
	statuses, err := s.Up(context.Background(), services...)
	if _, ok := errors.AsType[*localstack.InstallError](err); ok {
		if len(services) == 1 {
			uninstallable.Store(services[0], err)
		}
		Skip(tb, err.Error())
	}
	if err != nil {
		tb.Fatal(err)
	}
	return statuses
}

var notInSite = regexp.MustCompile(`[^a-z0-9]+`)

// Site returns a new site name, of at most 29 characters, that starts with a letter and recalls the test.
func Site(tb testing.TB) string {
	tb.Helper()
	name := notInSite.ReplaceAllString(strings.ToLower(strings.TrimPrefix(tb.Name(), "Test")), "")
	return fmt.Sprintf("t%.17s-%s", name, strings.ToLower(rand.Text()[:10]))
}

func current(tb testing.TB) *pool {
	tb.Helper()
	if testing.Short() {
		tb.Skip("needs a real server, and -short is set")
	}
	if joined == nil {
		tb.Fatal("this package needs: func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }")
	}
	return joined
}
