package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
	"feeder/test/program"
)

// Alone runs feeder as a process in the project's folder, on the shared local stack.
func (p *Project) Alone(args ...string) string {
	p.T.Helper()
	cmd, output := p.Process(args...)
	if err := cmd.Wait(); err != nil {
		p.T.Fatalf("feeder %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output.String()
}

// AsProgram returns the test binary as one of Feeder's programs, in the project's folder.
func (p *Project) AsProgram(name string, env, args []string) *exec.Cmd {
	cmd := program.Command(p.T, name, p.Dir, args...)
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// Process starts feeder as a process of its own, which is killed when the test ends.
func (p *Project) Process(args ...string) (*exec.Cmd, *Buffer) {
	p.T.Helper()
	var output Buffer
	cmd := p.AsProgram("feeder", nil, args)
	cmd.Stdout, cmd.Stderr = &output, &output
	Must(p.T, cmd.Start())
	p.T.Cleanup(func() {
		_ = cmd.Wait()
		if strings.Contains(output.String(), "DATA RACE") {
			p.T.Error(output.String())
		}
	})
	return cmd, &output
}

func (p *Project) Worker() (*os.Process, *Buffer) {
	p.T.Helper()
	p.HasWorker = true
	cmd, output := p.Process("worker")
	testwait.Until(p.T, "the worker has started", func() bool { return strings.Contains(output.String(), "msg=working") })
	return cmd.Process, output
}

// A Running is one of Feeder's three programs, in a process with an environment of its own.
type Running struct {
	T              *testing.T
	Cmd            *exec.Cmd
	stdout, Stderr Buffer
	exited         chan struct{}
}

func (p *Project) Launch(name string, env []string, args ...string) *Running {
	p.T.Helper()
	g := &Running{T: p.T, Cmd: p.AsProgram(name, env, args), exited: make(chan struct{})}
	g.Cmd.Stdout, g.Cmd.Stderr = &g.stdout, &g.Stderr
	Must(p.T, g.Cmd.Start())
	go func() {
		defer close(g.exited)
		_ = g.Cmd.Wait()
	}()
	p.T.Cleanup(func() {
		<-g.exited
		if strings.Contains(g.Stderr.String(), "DATA RACE") || p.T.Failed() {
			p.T.Errorf("%s %s:\n%s", name, args, &g.Stderr)
		}
	})
	return g
}

func (g *Running) hasExited() bool {
	select {
	case <-g.exited:
		return true
	default:
		return false
	}
}

// Says waits for a line of its log, and returns the pattern's last group.
func (g *Running) Says(pattern string) string {
	g.T.Helper()
	line := regexp.MustCompile(pattern)
	testwait.Until(g.T, "the log has "+pattern, func() bool { return g.hasExited() || line.MatchString(g.Stderr.String()) })
	found := line.FindStringSubmatch(g.Stderr.String())
	if found == nil {
		g.T.Fatalf("the program ended without logging %s", pattern)
	}
	return found[len(found)-1]
}

func (g *Running) URL() string { return g.Says(`url"?[=:]"?(http://127\.0\.0\.1:\d+)`) }

func (g *Running) Wait(wantCode int) *Running {
	g.T.Helper()
	testwait.Until(g.T, "the program has ended", g.hasExited)
	Equal(g.T, "the exit code", g.Cmd.ProcessState.ExitCode(), wantCode)
	return g
}

func (g *Running) Receipt(wantCode int) receipt.Receipt {
	g.T.Helper()
	return Lines[receipt.Receipt](g.T, g.Wait(wantCode).stdout.String())[0]
}
