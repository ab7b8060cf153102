package test

import (
	"os"
	"os/exec"
	"regexp"
	"testing"
)

func TestGuaranteesNameTestsThatExist(t *testing.T) {
	page, err := os.ReadFile("../docs/guarantees.md")
	must(t, err)
	listed, err := exec.CommandContext(t.Context(), os.Args[0], "-test.list", ".").Output()
	must(t, err)
	names := regexp.MustCompile("`(Test[A-Z]\\w+)`").FindAllStringSubmatch(string(page), -1)
	equal(t, "the page names tests", len(names) > 0, true)
	for _, name := range names {
		contains(t, string(listed), name[1]+"\n")
	}
}
