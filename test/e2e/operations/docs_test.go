package operations

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"feeder/test/e2e"
)

// The page names an end-to-end test alone, and any other with its package's folder.
func TestGuaranteesNameTestsThatExist(t *testing.T) {
	exists := map[string]bool{}
	declaration := regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	root := os.DirFS("../../..")
	e2e.Must(t, fs.WalkDir(root, ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(file, "_test.go") {
			return err
		}
		prefix := path.Base(path.Dir(file)) + "."
		if strings.HasPrefix(file, "test/e2e/") {
			prefix = ""
		}
		source, err := fs.ReadFile(root, file)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			exists[prefix+string(match[1])] = true
		}
		return err
	}))

	named := regexp.MustCompile("`((?:\\w+\\.)?Test[A-Z]\\w+)`").FindAllStringSubmatch(readText(t, "../../../docs/guarantees.md"), -1)
	e2e.Equal(t, "the page names tests", len(named) > 0, true)
	for _, match := range named {
		if !exists[match[1]] {
			t.Errorf("docs/guarantees.md names %s, which does not exist", match[1])
		}
	}
}
