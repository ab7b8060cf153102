package operations

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/test/e2e"
	"feeder/test/program"
)

const (
	repository = "../../.."
	stepMarker = "=next-step="
	stopJobs   = "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"
)

var (
	fencedBlock  = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)\n```$")
	fileComment  = regexp.MustCompile(`^# ([\w./-]+\.\w+)\n`)
	hereDocument = regexp.MustCompile(`<<'?(\w+)`)
	stopServers  = regexp.MustCompile(`\bfeeder( -\S+( \S+)?)* down\b`)
	ellipsis     = regexp.MustCompile(` ?… ?`)
	blanks       = regexp.MustCompile(`[ \t]+`)

	siteKey    = regexp.MustCompile(`(?m)^(site: [\w-]+)`)
	siteInURL  = regexp.MustCompile(`(:9200/feeder\.[\w-]+)`)
	topicName  = regexp.MustCompile(`\b([a-z]+-(?:events|changes))\b`)
	portNumber = regexp.MustCompile(`\b(808\d|809\d|946\d|6379|7233|9092|9200|19530)\b`)
)

// A guideStep is a command of a guide, with the lines that the guide shows as its output.
type guideStep struct {
	command string
	shown   []string
}

// stepsOf returns the commands of a page's console blocks. Any other block that starts with
// a file's name as a comment becomes a command that writes the file.
func stepsOf(page string) (steps []guideStep, commands int) {
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		language, body := block[1], block[2]
		if language == "console" {
			found := consoleSteps(body)
			steps = append(steps, found...)
			commands += len(found)
		} else if file := fileComment.FindStringSubmatch(body); file != nil {
			steps = append(steps, guideStep{command: fmt.Sprintf("cat > %s <<'END_OF_FILE'\n%s\nEND_OF_FILE", file[1], body)})
		}
	}
	return steps, commands
}

func consoleSteps(block string) (steps []guideStep) {
	for _, text := range strings.Split("\n"+block, "\n$ ")[1:] {
		lines := strings.Split(text, "\n")
		end := 1
		for end < len(lines) && continues(strings.Join(lines[:end], "\n")) {
			end++
		}
		steps = append(steps, guideStep{command: strings.Join(lines[:end], "\n"), shown: lines[end:]})
	}
	return steps
}

// continues says whether a shell would read another line of the command.
func continues(command string) bool {
	if document := hereDocument.FindStringSubmatch(command); document != nil {
		return !strings.HasSuffix(command, "\n"+document[1])
	}
	return strings.HasSuffix(command, `\`) || strings.HasSuffix(command, "|")
}

// missing returns the lines that the guide shows and the command did not print.
func (s guideStep) missing(printed string) (lines []string) {
	printed = blanks.ReplaceAllString(printed, " ")
	for _, line := range s.shown {
		literal := regexp.QuoteMeta(blanks.ReplaceAllString(strings.TrimSpace(line), " "))
		if !regexp.MustCompile("(?m)^ ?" + ellipsis.ReplaceAllString(literal, ".*") + " ?\r?$").MatchString(printed) {
			lines = append(lines, line)
		}
	}
	return lines
}

// A sandbox is a folder in which a guide runs beside other tests, with sites, topics and ports of its own.
type sandbox struct {
	t     *testing.T
	dir   string
	stack *localstack.Stack // nil if the guide uses the shared servers
	// suffix ends the name of each site and topic.
	suffix string
	// ports maps a port that the guide names to the one that stands in for it.
	ports map[string]string
}

// newSandbox returns a folder with copies of the repository's examples and deploy folders.
// A script that stops the servers gets servers of its own.
func newSandbox(t *testing.T, script string) *sandbox {
	t.Helper()
	box := &sandbox{t: t, dir: t.TempDir(), suffix: strings.ToLower(rand.Text()[:10]), ports: map[string]string{}}
	if stopServers.MatchString(script) {
		box.stack = stacktest.Private(t)
	}
	for _, folder := range []string{"examples", "deploy"} {
		e2e.Must(t, os.CopyFS(filepath.Join(box.dir, folder), os.DirFS(filepath.Join(repository, folder))))
	}
	for path, text := range readFiles(t, filepath.Join(box.dir, "examples"), ".yaml") {
		e2e.Must(t, os.WriteFile(path, []byte(box.withOwnNames(text)), 0o600))
	}
	return box
}

func (box *sandbox) withOwnNames(text string) string {
	for _, name := range []*regexp.Regexp{siteKey, siteInURL, topicName} {
		text = name.ReplaceAllString(text, "${1}"+box.suffix)
	}
	return text
}

func (box *sandbox) withOwnPorts(script string) string {
	return portNumber.ReplaceAllStringFunc(script, func(port string) string {
		if box.ports[port] == "" {
			_, box.ports[port], _ = strings.Cut(box.addressFor(port), ":")
		}
		return box.ports[port]
	})
}

// addressFor returns the address of the server whose usual port is given, and otherwise a free address.
func (box *sandbox) addressFor(port string) string {
	service, isServer := map[string]localstack.Service{
		"6379": localstack.Redis, "7233": localstack.Temporal, "9092": localstack.Kafka,
		"9200": localstack.Elasticsearch, "19530": localstack.Milvus,
	}[port]
	switch {
	case !isServer:
		return stacktest.FreeAddress(box.t)
	case box.stack != nil:
		return stacktest.Up(box.t, box.stack, service)[0].Address
	default:
		return stacktest.Address(box.t, service)
	}
}

// run returns what a script printed, with the names and ports that the guide has.
func (box *sandbox) run(script string) (string, error) {
	home := stacktest.Home(box.t)
	if box.stack != nil {
		home = box.stack.Home
	}
	cmd := exec.CommandContext(box.t.Context(), "bash", "-ec", stopJobs+box.withOwnPorts(box.withOwnNames(script)))
	cmd.Dir = box.dir
	cmd.Env = append(os.Environ(), "PATH="+program.Path(box.t), "FEEDER_HOME="+home, "GORACE=atexit_sleep_ms=0")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = testwait.Timeout
	output, err := cmd.CombinedOutput()
	printed := strings.ReplaceAll(string(output), box.suffix, "")
	for shown, actual := range box.ports {
		printed = strings.ReplaceAll(printed, localstack.Host+":"+actual, localstack.Host+":"+shown)
	}
	return printed, err
}

// readFiles returns the text of each file under dir that has the extension, by its path.
func readFiles(t *testing.T, dir, extension string) map[string]string {
	t.Helper()
	texts, files := map[string]string{}, os.DirFS(dir)
	e2e.Must(t, fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		text, err := fs.ReadFile(files, path)
		texts[filepath.Join(dir, path)] = string(text)
		return err
	}))
	return texts
}

// TestGuides runs each guide as one shell script. In a console block, a line that starts with "$ " is a command.
// Each other line must be one that the command prints, where … stands for any text.
func TestGuides(t *testing.T) {
	t.Parallel()
	pages := readFiles(t, filepath.Join(repository, "docs", "guides"), ".md")
	if len(pages) == 0 {
		t.Fatal("there is no guide")
	}
	for path, page := range pages {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".md"), func(t *testing.T) {
			t.Parallel()
			followGuide(t, page)
		})
	}
}

func followGuide(t *testing.T, page string) {
	t.Helper()
	steps, commands := stepsOf(page)
	if commands == 0 {
		t.Fatal("the guide has no command in a console block")
	}
	var script strings.Builder
	for _, s := range steps {
		if strings.Contains(s.command, "\npipelines:") && !siteKey.MatchString(s.command) {
			t.Fatalf("this config names no site, so it would share its data with other tests:\n%s", s.command)
		}
		fmt.Fprintf(&script, "echo %s\n%s\n", stepMarker, s.command)
	}
	box := newSandbox(t, script.String())
	output, err := box.run(script.String())
	printed := strings.Split(output, stepMarker+"\n")[1:]
	for i, text := range printed {
		t.Logf("$ %s\n%s", steps[i].command, text)
		for _, line := range steps[i].missing(text) {
			t.Errorf("the command above printed no line like: %s", line)
		}
	}
	if err != nil || len(printed) != len(steps) {
		t.Errorf("the guide ended in step %d of %d: %v", len(printed), len(steps), err)
	}
	if t.Failed() {
		for path, text := range readFiles(t, box.dir, ".log") {
			t.Logf("%s:\n%s", filepath.Base(path), text)
		}
	}
}

func TestAGuideIsReadAsAShellWouldReadIt(t *testing.T) {
	steps, commands := stepsOf("```yaml\n# a.yaml\nb: c\n```\n```yaml\nd: e\n```\n" +
		"```console\n$ cat <<'END'\nf\nEND\nf\n$ echo \\\n  g 1\ng   …\n```\n")
	e2e.Equal(t, "the commands", commands, 2)
	e2e.Equal(t, "the steps", len(steps), 3)
	e2e.Contains(t, steps[0].command, "cat > a.yaml", "b: c")
	e2e.Equal(t, "a here-document", steps[1].command, "cat <<'END'\nf\nEND")
	e2e.Equal(t, "a continued line", steps[2].command, "echo \\\n  g 1")
	e2e.Equal(t, "lines missing from the right output", len(steps[2].missing("g 1\n")), 0)
	e2e.Equal(t, "lines missing from other output", len(steps[2].missing("h g 1\n")), 1)
}
