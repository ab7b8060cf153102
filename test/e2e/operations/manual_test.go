package operations

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"feeder/test/e2e"
)

// Each example starts with the commands to try.
func TestExamplesRun(t *testing.T) {
	paths, _ := filepath.Glob("../../../examples/*.yaml")
	e2e.Equal(t, "the number of examples", len(paths), 5)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			p := e2e.NewProject(t, e2e.FromFile)
			e2e.Must(t, os.CopyFS(p.Dir, os.DirFS("../../../examples")))
			text, err := os.ReadFile(path)
			e2e.Must(t, err)
			p.Write(filepath.Base(path), regexp.MustCompile(`(?m)^site: .*`).ReplaceAllString(string(text), "site: "+p.Site))
			e2e.Equal(t, "the check", p.Alone("check", "-c", filepath.Base(path)), filepath.Base(path)+" is fine\n")
			var printed strings.Builder
			for _, command := range regexp.MustCompile(`(?m)^#   feeder (.*)`).FindAllStringSubmatch(string(text), -1) {
				printed.WriteString(p.Alone(append(strings.Fields(command[1]), "--json")...))
			}
			e2e.Contains(t, printed.String(), `"outcome":"published"`, `"found":true`)
		})
	}
}
