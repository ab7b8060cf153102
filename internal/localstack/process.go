package localstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	stopGrace = 20 * time.Second
	killGrace = 10 * time.Second
	reapGrace = time.Second
)

// pidFile is the path of a file that holds a server's pid and that the server keeps locked.
//
// The server inherits the lock and the kernel drops it when the server ends, however that
// happens. So a pid read from a locked file is ours, and one in an unlocked file is never signalled.
type pidFile string

// read reports whether the server is alive. The pid is 0 in the instant before it is written.
func (p pidFile) read() (pid int, alive bool) {
	f, err := os.Open(string(p))
	if err != nil {
		return 0, false
	}
	defer f.Close()
	if err := lockFile(f, syscall.LOCK_SH|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		// Closing would not release the lock while a concurrent fork holds a copy of f.
		_ = lockFile(f, syscall.LOCK_UN)
		return 0, false
	}
	return p.recorded(), true
}

// recorded returns the pid in the file, which may be stale, or 0.
func (p pidFile) recorded() int {
	text, _ := os.ReadFile(string(p))
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		return 0
	}
	return pid
}

func (p pidFile) alive() bool {
	_, alive := p.read()
	return alive
}

// spawn starts the command in a session of its own. The server must not be alive.
func (p pidFile) spawn(command Command, dir string, log *os.File) error {
	f, err := os.OpenFile(string(p), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := lockFile(f, syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", p, err)
	}
	// The child writes its own pid, so that it is on record even if this process dies now.
	args := append([]string{"-c", `echo $$ >&3 && exec "$@"`, "sh"}, command.Args...)
	cmd := exec.Command("/bin/sh", args...) //nolint:noctx // The server outlives every context.
	cmd.Dir, cmd.Env = dir, command.environment()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{f}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// signal reaches the server and its children, and does nothing if it is not alive.
func (p pidFile) signal(sig syscall.Signal) error {
	pid, _ := p.read()
	if pid == 0 {
		return nil
	}
	if err := syscall.Kill(-pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("signal process %d: %w", pid, err)
	}
	return nil
}

// stop sends sig, then SIGKILL if the server is still alive after grace.
// If ctx ends first, the server is left to finish stopping by itself.
func (p pidFile) stop(ctx context.Context, sig syscall.Signal, grace time.Duration) error {
	var pid int
	if err := waitFor(ctx, killGrace, func() bool {
		var alive bool
		pid, alive = p.read()
		return pid != 0 || !alive
	}); err != nil {
		return fmt.Errorf("%s is locked but holds no pid: %w", p, err)
	}
	if pid == 0 {
		return nil
	}
	// A suspended server has to run in order to stop.
	if err := errors.Join(p.signal(sig), p.signal(syscall.SIGCONT)); err != nil {
		return err
	}
	dead := func() bool { return !p.alive() }
	if err := waitFor(ctx, grace, dead); err != nil {
		if ctx.Err() != nil {
			return err
		}
		if err := p.signal(syscall.SIGKILL); err != nil {
			return err
		}
		if err := waitFor(ctx, killGrace, dead); err != nil {
			return fmt.Errorf("process %d survived SIGKILL: %w", pid, err)
		}
	}
	p.settle(ctx)
	return nil
}

// settle waits briefly for what is left of a dead server, whose lock can go a moment before
// its ports and children do. The group may be a zombie or a stranger, so giving up is no failure.
func (p pidFile) settle(ctx context.Context) {
	if pid := p.recorded(); pid != 0 {
		_ = waitFor(ctx, reapGrace, func() bool { return syscall.Kill(-pid, 0) != nil })
	}
}

func lockFile(f *os.File, how int) error {
	for {
		if err := syscall.Flock(int(f.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// environment leaves out the caller's secrets, and settings meant for clients
// (TEMPORAL_*, OTEL_*, PYTHONPATH) that a server would take for its own.
func (c Command) environment() []string {
	var env []string
	for _, name := range []string{"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return append(env, c.Env...)
}

// Run runs the command to its end in dir, for a step that prepares a server's data.
func (c Command) Run(ctx context.Context, dir string) error {
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Env = dir, c.environment()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w%s", c.Args[0], err, lastLines(string(out)))
	}
	return nil
}
