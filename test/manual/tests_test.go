package manual

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// inTests returns the first group of each match in the repository's tests, by the folder of the file.
func inTests(t *testing.T, pattern string) map[string][]string {
	t.Helper()
	found, compiled := map[string][]string{}, regexp.MustCompile(pattern)
	must(t, fs.WalkDir(root, ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(file, "_test.go") {
			return err
		}
		for _, match := range compiled.FindAllStringSubmatch(read(t, file), -1) {
			found[path.Dir(file)] = append(found[path.Dir(file)], match[1])
		}
		return nil
	}))
	if len(found) == 0 {
		t.Fatalf("no test has %s", pattern)
	}
	return found
}

const declaration = `\nfunc (Test\w+)\(`

// The page names an end-to-end test alone, and any other with its package's folder.
func TestPromisesNameTestsThatExist(t *testing.T) {
	exists := map[string]bool{}
	for dir, names := range inTests(t, declaration) {
		prefix := path.Base(dir) + "."
		if strings.HasPrefix(dir, "test/e2e/") {
			prefix = ""
		}
		for _, name := range names {
			exists[prefix+name] = true
		}
	}

	named := regexp.MustCompile("`((?:\\w+\\.)?Test[A-Z]\\w+)`").FindAllStringSubmatch(read(t, "docs/contributing/promises.md"), -1)
	if len(named) == 0 {
		t.Fatal("docs/contributing/promises.md names no test")
	}
	for _, match := range named {
		if !exists[match[1]] {
			t.Errorf("docs/contributing/promises.md names %s, which does not exist", match[1])
		}
	}
}

// A go test command passes if its -run matches no test, so nothing else would show that one is out of date.
func TestCommandsThatNameATestRunOne(t *testing.T) {
	tests := inTests(t, declaration)
	command := regexp.MustCompile("go test \\./([\\w/]+)(?: [^\n`]*)? -run '?(\\w+)")
	for _, file := range append(pages(t), "Makefile") {
		for _, match := range command.FindAllStringSubmatch(read(t, file), -1) {
			if !slices.ContainsFunc(tests[match[1]], regexp.MustCompile(match[2]).MatchString) {
				t.Errorf("%s: this runs no test: %s", file, match[0])
			}
		}
	}
}

// A test that lacks something on this machine skips through stacktest. One that calls Skip itself is left out by default.
func TestSkippedTestsNameTheTargetThatRunsThem(t *testing.T) {
	makefile, manual := read(t, "Makefile"), read(t, "docs/contributing/testing.md")
	for dir, reasons := range inTests(t, `\bt\.Skip(?:f|Now)?\((.*)\)`) {
		for _, reason := range reasons {
			_, target, named := strings.Cut(strings.Trim(reason, `"`), ": make ")
			recipe := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(target) + `:.*\n(\t.*\n)+`).FindString(makefile)
			words := strings.Fields(recipe)
			switch {
			case strings.Contains(reason, " -run "):
				// It writes a fixture, and names the flags that do so.
			case !named:
				t.Errorf(`%s: the skip %s should end in ": make TARGET"`, dir, reason)
			case !slices.Contains(words, "./"+dir):
				t.Errorf("%s: make %s does not run this package", dir, target)
			case !strings.Contains(manual, "\n| `make "+target+"` |"):
				t.Errorf("docs/contributing/testing.md has no row for make %s", target)
			}
		}
	}
}
