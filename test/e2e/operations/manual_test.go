package operations

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"feeder/internal/localstack/stacktest"
	"feeder/test/e2e"
	"feeder/test/program"
)

// transcript returns a page's commands as a script that prints next before each, and the lines that each should print.
func transcript(page, next string) (_ string, wanted [][]string) {
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```(console|yaml)\n(.*?)\n```").FindAllStringSubmatch(page, -1) {
		if block[1] == "yaml" {
			fmt.Fprintf(&script, "cat > feeder.yaml <<'END'\n%s\nEND\n", block[2])
			continue
		}
		for line := range strings.SplitSeq(block[2], "\n") {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				fmt.Fprintf(&script, "echo %s\n%s\n", next, command)
				wanted = append(wanted, nil)
			} else {
				wanted[len(wanted)-1] = append(wanted[len(wanted)-1], line)
			}
		}
	}
	return script.String(), wanted
}

func TestWalkThrough(t *testing.T) {
	t.Parallel()
	home := stacktest.Private(t).Home
	page, err := os.ReadFile("../../../docs/walkthrough.md")
	e2e.Must(t, err)
	const next = "=next="
	script, wanted := transcript(string(page), next)
	for _, port := range []string{"9464", "8080"} {
		_, free, _ := strings.Cut(stacktest.FreeAddress(t), ":")
		script = regexp.MustCompile(`\b`+port+`\b`).ReplaceAllString(script, free)
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"+script)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "PATH="+program.Path(t), "FEEDER_HOME="+home, "GORACE=atexit_sleep_ms=0")
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	printed := strings.Split(string(output), next+"\n")[1:]
	e2e.Equal(t, "the commands that ran", len(printed), len(wanted))
	for i, lines := range wanted {
		for _, line := range lines {
			pattern := regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(line), ".*")
			if !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(printed[i]) {
				t.Errorf("no line is like %s in:\n%s", line, printed[i])
			}
		}
	}
}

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
