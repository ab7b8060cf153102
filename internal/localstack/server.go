package localstack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const probeTimeout = 3 * time.Second

// server is one service in one home.
type server struct {
	Definition
	home     string
	dir      string
	env      []string
	programs shelf
	progress progress
}

// state is what a server's last start left on record.
type state struct {
	Ports Ports `json:"ports"`
	// Listening means that this start was seen to take its ports.
	Listening bool `json:"listening"`
}

func (s *server) pidFile() pidFile  { return pidFile(filepath.Join(s.dir, "pid")) }
func (s *server) logFile() string   { return filepath.Join(s.dir, "server.log") }
func (s *server) stateFile() string { return filepath.Join(s.dir, "state.json") }

// load takes a missing or damaged record for none: the next start writes a new one.
func (s *server) load() state {
	var st state
	text, err := os.ReadFile(s.stateFile())
	if err != nil || json.Unmarshal(text, &st) != nil {
		return state{}
	}
	return st
}

// save renames into place, because readers take no lock.
func (s *server) save(st state) error {
	text, err := json.Marshal(st)
	if err != nil {
		return err
	}
	next := s.stateFile() + ".next"
	if err := os.WriteFile(next, text, 0o600); err != nil {
		return err
	}
	return os.Rename(next, s.stateFile())
}

// describe fills in all that can be known without asking the server.
func (s *server) describe() Status {
	status := Status{Service: s.Service, Version: s.Program.Version, Installed: s.programs.has(s.Program)}
	status.PID, status.Running = s.pidFile().read()
	ports := s.load().Ports
	if ports[MainPort] != 0 {
		status.Address, status.LogFile = ports.Address(MainPort), s.logFile()
	}
	if ports[UIPort] != 0 {
		status.UI = "http://" + ports.Address(UIPort)
	}
	return status
}

func (s *server) status(ctx context.Context) Status {
	status := s.describe()
	st := s.load()
	status.Healthy = status.Running && st.Listening && s.probe(ctx, st.Ports) == nil
	return status
}

func (s *server) probe(ctx context.Context, ports Ports) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return s.Probe(ctx, ports)
}

func (s *server) lock(ctx context.Context) (unlock func(), err error) {
	return lockDir(ctx, s.dir, func() {
		s.progress.say(fmt.Sprintf("waiting for another process that is starting or stopping %s", s.Service))
	})
}

func (s *server) down(ctx context.Context) (stopped bool, err error) {
	if _, err := os.Stat(s.dir); os.IsNotExist(err) {
		return false, nil
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	if !s.pidFile().alive() {
		return false, nil
	}
	if err := s.pidFile().stop(ctx, cmp.Or(s.StopSignal, syscall.SIGTERM), stopGrace); err != nil {
		return false, fmt.Errorf("stop %s: %w", s.Service, err)
	}
	s.progress.say(fmt.Sprintf("stopped %s", s.Service))
	return true, nil
}

// Signal sends sig to a running server and its children: SIGSTOP freezes it, SIGCONT
// thaws it and SIGKILL crashes it. It does not wait for the effect.
func (s *Stack) Signal(service Service, sig syscall.Signal) error {
	srv, err := s.server(service)
	if err != nil {
		return err
	}
	if !srv.pidFile().alive() {
		return fmt.Errorf("local %s is not running (run: feeder up %s)", service, service)
	}
	return srv.pidFile().signal(sig)
}
