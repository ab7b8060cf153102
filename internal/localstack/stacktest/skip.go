package stacktest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// Skip skips a test for want of something on this machine, loudly. In CI it fails the test instead.
func Skip(tb testing.TB, reason string) {
	tb.Helper()
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); ci {
		tb.Fatalf("CI does not skip: %s", reason)
	}
	skipLoudly(tb, reason)
}

func skipLoudly(tb testing.TB, reason string) {
	tb.Helper()
	announce(fmt.Sprintf("SKIPPED %s: %s", tb.Name(), reason))
	tb.Skip(reason)
}

// announce prefers the terminal, because `go test ./...` hides the output of a package that passes.
var announce = func(line string) {
	out := os.Stderr
	if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer tty.Close()
		out = tty
	}
	_, _ = fmt.Fprintln(out, line)
}

// Shared returns the path of a data set kept beside the repository, in ../shared/data.
// Without that folder the test is skipped, in CI too. If only this data set is absent, it is skipped as by Skip.
func Shared(tb testing.TB, name string) string {
	tb.Helper()
	root, err := repositoryRoot()
	if err != nil {
		tb.Fatal(err)
	}
	folder := filepath.Join(root, "..", "shared", "data")
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		skipLoudly(tb, "the public data sets are not in "+folder)
	}
	path := filepath.Join(folder, name)
	if _, err := os.Stat(path); err != nil {
		Skip(tb, "no data set: "+err.Error())
	}
	return path
}

// packageDir is taken at start-up, before a test can change directory.
var packageDir, errPackageDir = os.Getwd()

func repositoryRoot() (string, error) {
	if errPackageDir != nil {
		return "", errPackageDir
	}
	for dir := packageDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("no go.mod in %s or above", packageDir)
}
