// Package manual checks what the manual says about the repository: its links, and the tests and targets that it names.
package manual

import (
	"io/fs"
	"os"
	"slices"
	"testing"
)

var root = os.DirFS("../..")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := fs.ReadFile(root, file)
	must(t, err)
	return string(text)
}

// pages returns the paths of the README and of every page in docs.
func pages(t *testing.T) []string {
	t.Helper()
	found, err := fs.Glob(root, "docs/*.md")
	must(t, err)
	below, err := fs.Glob(root, "docs/*/*.md")
	must(t, err)
	return slices.Concat(found, below, []string{"README.md"})
}
