package limits

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/test/program"
)

// caps returns what a whole process may take to refuse an input.
func caps() (cpuSeconds int, memory int64) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 600, 3000 << 20
	}
	return 30, 500 << 20
}

// capped returns a program that the kernel ends when it has used its CPU time.
func capped(t *testing.T, name, dir string, args ...string) *exec.Cmd {
	t.Helper()
	seconds, _ := caps()
	cmd := program.Command(t, name, dir, args...)
	cmd.Path = "/bin/sh"
	cmd.Args = append([]string{"sh", "-c", fmt.Sprintf(`ulimit -t %d && exec "$@"`, seconds), "sh"}, cmd.Args...)
	cmd.Env = append(cmd.Env, "GOGC=100")
	return cmd
}

func checkCaps(t *testing.T, ended *os.ProcessState) {
	t.Helper()
	var peak int64
	if usage, ok := ended.SysUsage().(*syscall.Rusage); ok {
		peak = usage.Maxrss
	}
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	took := fmt.Sprintf("%s of CPU and %d MiB", ended.UserTime()+ended.SystemTime(), peak>>20)
	t.Log(took)
	if _, memory := caps(); !ended.Exited() || peak > memory {
		t.Errorf("the process took %s: %s", took, ended)
	}
}

// A project is a folder for one input.
type project struct {
	*testing.T
	dir string
}

func (p project) configure(pipelines string) {
	text := fmt.Sprintf("site: %s\nconnections: local\npipelines: {%s}\n", stacktest.Site(p), pipelines)
	check(p.T, os.WriteFile(filepath.Join(p.dir, "feeder.yaml"), []byte(text), 0o600))
}

// An input goes past a limit. Its make is given the limit's first figure, and returns the pipeline's settings.
type input struct {
	make func(p project, limit int) string
	says string
}

func TestInputPastALimitIsRefusedUnderACap(t *testing.T) {
	rows := stated(t)
	for _, l := range all() {
		in, isInput := l.proof.(input)
		if !isInput {
			continue
		}
		t.Run(l.what, func(t *testing.T) {
			t.Parallel()
			p := project{t, t.TempDir()}
			run := capped(t, program.Feeder, p.dir, "run", "big")
			p.configure("big: {" + in.make(p, rows[l.what][0]) + "}")
			said, err := run.CombinedOutput()
			if run.ProcessState == nil {
				t.Fatal(err)
			}
			checkCaps(t, run.ProcessState)
			if err == nil {
				t.Fatalf("the run succeeded:\n%.2000s", said)
			}
			if !strings.Contains(string(said), in.says) {
				dead, _ := program.Command(t, program.Feeder, p.dir, "dlq", "list", "big").CombinedOutput()
				if !strings.Contains(string(dead), in.says) {
					t.Errorf("neither the run nor its dead letters say %q:\n%.2000s\n%.2000s", in.says, said, dead)
				}
			}
		})
	}
}

// A request goes past a limit with what fill makes of one more than its figure.
type request struct {
	path, body string
	fill       func(n int) string
	status     int
	says       string
}

func letters(n int) string { return strings.Repeat("x", n) }
func number(n int) string  { return strconv.Itoa(n) }

func each(format string) func(int) string {
	return func(n int) string {
		entries := make([]string, n)
		for i := range entries {
			entries[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(entries, ",")
	}
}

func TestARequestPastALimitIsRefusedUnderACap(t *testing.T) {
	p := project{t, t.TempDir()}
	p.configure("users: {kind: features, source: {file: u.csv}, key: id}, " +
		"popular: {kind: lists, source: {file: p.csv}, item: id, score: n}")
	address := stacktest.FreeAddress(t)
	server := capped(t, program.Serve, p.dir, "--listen", address)
	stacktest.Address(t, localstack.Redis)
	server.Stderr = t.Output()
	check(t, server.Start())
	ask := func(method, path, body string) (status int, said string) {
		r, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, strings.NewReader(body))
		check(t, err)
		reply, err := http.DefaultClient.Do(r)
		if err != nil {
			return 0, err.Error()
		}
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body) // a reply that is cut short lacks what it should say
		return reply.StatusCode, string(text)
	}
	testwait.Until(t, "the server answers", func() bool {
		status, _ := ask(http.MethodGet, "/healthz", "")
		return status == http.StatusOK
	})
	rows := stated(t)
	for _, l := range all() {
		if r, isRequest := l.proof.(request); isRequest {
			status, said := ask(http.MethodPost, r.path, fmt.Sprintf(r.body, r.fill(rows[l.what][0]+1)))
			if status != r.status || !strings.Contains(said, r.says) {
				t.Errorf("%s: got %d %.300s, want %d and %q", l.what, status, said, r.status, r.says)
			}
		}
	}
	check(t, server.Process.Signal(syscall.SIGTERM))
	check(t, server.Wait())
	checkCaps(t, server.ProcessState)
}
