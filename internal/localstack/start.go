package localstack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	startTimeout = 3 * time.Minute
	// answerTimeout is how long a server that has been listening may stay silent.
	answerTimeout = 30 * time.Second
	startAttempts = 3
)

var errExited = errors.New("the server exited")

func (s *server) up(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	if s.pidFile().alive() {
		err := s.await(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if !errors.Is(err, errExited) {
			return fmt.Errorf("%s is running but does not answer: %w (run: feeder down %[1]s)%[3]s", s.Service, err, logTail(s.logFile()))
		}
	}
	if err := s.programs.install(ctx, s.Program); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		if err := s.launch(ctx); err != nil {
			return fmt.Errorf("start %s: %w", s.Service, err)
		}
		err := s.await(ctx)
		ports := s.load().Ports
		if err == nil {
			s.progress.say(fmt.Sprintf("started %s on %s", s.Service, ports.Address(MainPort)))
			return nil
		}
		// Somebody can take a port between our choosing it and the server's binding it.
		if errors.Is(err, errExited) && attempt < startAttempts && ports.anyTaken() {
			continue
		}
		err = errors.Join(err, s.pidFile().stop(context.WithoutCancel(ctx), syscall.SIGKILL, killGrace))
		return fmt.Errorf("start %s: %w%s", s.Service, err, logTail(s.logFile()))
	}
}

func (s *server) launch(ctx context.Context) error {
	s.pidFile().settle(ctx)
	ports, err := choosePorts(s.home, s.Ports, s.load().Ports)
	if err != nil {
		return err
	}
	in := Instance{Dir: s.dir, Data: filepath.Join(s.dir, "data"), Ports: ports, programs: s.programs}
	if in.Fresh, err = s.prepareData(in.Data); err != nil {
		return err
	}
	command, err := s.Command(ctx, in)
	if err != nil {
		return err
	}
	command.Env = append(command.Env, s.env...)
	if err := s.save(state{Ports: ports}); err != nil {
		return err
	}
	// Each start gets a new log, so that what await finds there is about this start.
	if err := os.Rename(s.logFile(), s.logFile()+".1"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	log, err := os.OpenFile(s.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	return s.pidFile().spawn(command, s.dir, log)
}

// firstStartFile exists from when the data folder is made until a server has listened on it.
func (s *server) firstStartFile() string { return filepath.Join(s.dir, "first-start") }

// prepareData discards what an interrupted first start left behind, such as half a
// schema. It never touches data that a client could have written to.
func (s *server) prepareData(data string) (fresh bool, err error) {
	if _, err := os.Stat(data); !errors.Is(err, fs.ErrNotExist) {
		if !exists(s.firstStartFile()) || logContains(s.logFile(), s.Listening) {
			return false, errors.Join(err, os.RemoveAll(s.firstStartFile()))
		}
	}
	if err := os.WriteFile(s.firstStartFile(), nil, 0o600); err != nil {
		return false, err
	}
	if logContains(s.logFile(), s.Listening) {
		// That log is about data that has since been deleted.
		if err := os.Remove(s.logFile()); err != nil {
			return false, err
		}
	}
	if err := os.RemoveAll(data); err != nil {
		return false, err
	}
	return true, os.Mkdir(data, 0o700)
}

// await waits for the running server to take its ports and then to answer on them.
func (s *server) await(ctx context.Context) error {
	st, limit := s.load(), answerTimeout
	if !st.Listening {
		limit = startTimeout
		if err := s.whileAlive(ctx, limit, func() error {
			if !logContains(s.logFile(), s.Listening) {
				return errors.New("not listening yet")
			}
			return nil
		}); err != nil {
			return err
		}
		st.Listening = true
		if err := errors.Join(os.RemoveAll(s.firstStartFile()), s.save(st)); err != nil {
			return err
		}
	}
	return s.whileAlive(ctx, limit, func() error { return s.probe(ctx, st.Ports) })
}

// whileAlive repeats check until it passes, and returns errExited if the server ends first.
func (s *server) whileAlive(ctx context.Context, limit time.Duration, check func() error) error {
	var last error
	if err := waitFor(ctx, limit, func() bool {
		if !s.pidFile().alive() {
			last = errExited
			return true
		}
		last = check()
		return last == nil
	}); err != nil {
		return fmt.Errorf("%w: %w", err, last)
	}
	return last
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
