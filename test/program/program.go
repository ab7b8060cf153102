// Package program lets a test binary act as any of Feeder's programs, for tests that need a process.
package program

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"feeder/internal/cli"
	"feeder/internal/localstack/stacktest"
	"feeder/serving"
	"feeder/serving/pumpkin"
)

// Variable names the program that the test binary is to be.
const Variable = "FEEDER_TEST_AS"

// The programs.
const (
	Feeder  = "feeder"
	Serve   = "feeder-serve"
	Pumpkin = "feeder-pumpkin"
)

// Main takes the place of stacktest.Main.
func Main(m *testing.M) int {
	name := os.Getenv(Variable)
	if name == "" {
		return stacktest.Main(m)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch name {
	case Serve:
		return serving.Main(ctx, os.Args[1:], os.Stderr)
	case Pumpkin:
		return pumpkin.Main(ctx, os.Args[1:], os.Stderr)
	default:
		return cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr)
	}
}

// Command returns a program to be run in dir, with the shared stack as its local one. It is killed when the test ends.
func Command(tb testing.TB, name, dir string, args ...string) *exec.Cmd {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), os.Args[0], args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), Variable+"="+name, "FEEDER_HOME="+stacktest.Home(tb), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Path returns a value for PATH under which a shell finds the three programs.
func Path(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	for _, name := range []string{Feeder, Serve, Pumpkin} {
		script := fmt.Sprintf("#!/bin/sh\n%s=%s exec '%s' \"$@\"\n", Variable, name, os.Args[0])
		// A process that another test starts meanwhile would hold the file open, and it could not be run.
		syscall.ForkLock.RLock()
		err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700)
		syscall.ForkLock.RUnlock()
		if err != nil {
			tb.Fatal(err)
		}
	}
	return dir + string(os.PathListSeparator) + os.Getenv("PATH")
}
