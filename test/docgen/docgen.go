// Package docgen helps the tests that write the generated parts of the manual. With -update, which make generate passes,
// such a test writes its part. Without it, the test fails if the part is out of date.
package docgen

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the generated parts of the manual")

// File holds a whole file to the text.
func File(t *testing.T, path, text string) {
	t.Helper()
	if *update {
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	saved, err := os.ReadFile(path)
	must(t, err)
	if string(saved) != text {
		t.Errorf("%s is out of date (run: make generate)", path)
	}
}

// Section holds the part of a page between <!-- generated: NAME --> and <!-- end --> to the text.
func Section(t *testing.T, path, name, text string) {
	t.Helper()
	before, _, after := split(t, path, name)
	File(t, path, before+"\n\n"+strings.TrimSpace(text)+"\n\n"+after)
}

// split returns a page in three parts. The markers stay with the outer two.
func split(t *testing.T, path, name string) (before, section, after string) {
	t.Helper()
	page, err := os.ReadFile(path)
	must(t, err)
	begin, end := "<!-- generated: "+name+" -->", "<!-- end -->"
	before, rest, _ := strings.Cut(string(page), begin)
	section, after, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("%s needs the lines %s and %s", path, begin, end)
	}
	return before + begin, section, end + after
}

// Row returns one line of a table.
func Row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// Header returns the first two lines of a table.
func Header(cells ...string) string {
	return Row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
