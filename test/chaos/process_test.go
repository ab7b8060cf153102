package chaos

import (
	"bufio"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/localstack/stacktest"
	"feeder/test/load"
	"feeder/test/program"
)

// A process is started again whenever it ends, which is all that a supervisor would do.
type process struct {
	url     string
	current atomic.Pointer[os.Process]
}

// A start is a worker's word that it has begun an attempt at a step.
type start struct {
	worker                        *os.Process
	step, pipeline, workflow, run string
}

func (c *campaign) startProcesses() {
	var supervisors sync.WaitGroup
	launch := func(name, path, as string, args ...string) *process {
		address, log := stacktest.FreeAddress(c.t), c.openLog(name)
		p := &process{url: "http://" + address}
		supervisors.Go(func() {
			for ctx := c.t.Context(); ctx.Err() == nil; sleep(ctx, 200*time.Millisecond) {
				cmd := c.program(path, as, append(args, "--listen", address)...)
				c.note("%s has ended: %v", name, c.watch(p, cmd, log))
			}
		})
		return p
	}
	for n := range 2 {
		c.workers = append(c.workers, launch(fmt.Sprint("worker-", n), c.worker, program.Feeder, "worker"))
	}
	c.serve = launch("serve", "", program.Serve)
	c.t.Cleanup(supervisors.Wait)
	for _, p := range append(c.workers, c.serve) {
		c.await("13", p.url+" answers", func() bool {
			_, err := load.Send(http.MethodGet, p.url+"/healthz", nil)
			return err == nil
		})
	}
}

// program returns one of Feeder's programs, which is the test's own unless path is set.
func (c *campaign) program(path, as string, args ...string) *exec.Cmd {
	cmd := program.Command(c.t, as, c.dir, args...)
	cmd.Path, cmd.Env = cmp.Or(path, cmd.Path), append(cmd.Env, "FEEDER_LOG_FORMAT=json", "FEEDER_LOG_LEVEL=debug")
	return cmd
}

// watch runs a process to its end, and reads its log.
func (c *campaign) watch(p *process, cmd *exec.Cmd, log *os.File) error {
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.current.Store(cmd.Process)
	lines := bufio.NewScanner(stderr)
	for lines.Buffer(nil, 16<<20); lines.Scan(); {
		line := lines.Text()
		if fields := gjson.GetMany(line, "msg", "step", "pipeline", "workflow_id", "run_id"); fields[0].Str == "attempt started" {
			c.started(start{cmd.Process, fields[1].Str, fields[2].Str, fields[3].Str, fields[4].Str})
		}
		fmt.Fprintln(log, line)
		if crashed(line, c.sinceThaw(cmd.Process)) {
			c.violate("11", "%s: %.2000s", log.Name(), line)
		}
	}
	return cmd.Wait()
}

// thawGrace is how long a process may take to report what it makes of a freeze.
const thawGrace = 20 * time.Second

// crashed reports whether a line of a log is a violation. Temporal's SDK takes a long freeze
// within a workflow task for a deadlock, so that report is excused just after a freeze.
func crashed(line string, sinceThaw time.Duration) bool {
	if strings.Contains(line, "[TMPRL1101]") {
		return sinceThaw > thawGrace
	}
	return strings.Contains(line, "panic") || strings.Contains(line, "DATA RACE") || strings.HasPrefix(line, "fatal error")
}

// freeze stops a process, and returns the function that lets it go on.
func (c *campaign) freeze(p *os.Process) (thaw func(), err error) {
	return func() {
		c.mu.Lock()
		c.thawed[p] = time.Now()
		c.mu.Unlock()
		_ = p.Signal(syscall.SIGCONT) // another fault may have killed it
	}, p.Signal(syscall.SIGSTOP)
}

// sinceThaw is very long for a process that was never frozen.
func (c *campaign) sinceThaw(p *os.Process) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.thawed[p])
}

func TestADeadlockIsExcusedOnlyInAProcessThatWasJustFrozen(t *testing.T) {
	const report = `{"msg":"Workflow panic","error":"[TMPRL1101] Potential deadlock detected"}`
	frozen, other, earlier := new(os.Process), new(os.Process), new(os.Process)
	c := &campaign{thawed: map[*os.Process]time.Time{frozen: time.Now().Add(time.Hour), earlier: time.Now().Add(-time.Hour)}}
	if crashed(report, c.sinceThaw(frozen)) {
		t.Error("the report of a frozen process is a violation")
	}
	if !crashed(report, c.sinceThaw(other)) || !crashed(report, c.sinceThaw(earlier)) || !crashed("panic: other", c.sinceThaw(frozen)) {
		t.Error("a report that no freeze explains is excused")
	}
}
