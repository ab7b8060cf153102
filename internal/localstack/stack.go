// Package localstack installs and runs real servers on loopback, without root or Docker.
//
// Servers are detached: they outlive the process that started them, and any
// number of processes may call Up, Down and Status on one home at once.
package localstack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Stack is the set of servers kept under one folder.
type Stack struct {
	// Home holds each service's data, log and state.
	Home string
	// Programs holds the installs, which stacks may share. Empty means Home/programs.
	Programs string
	// Log receives a line for each install, start and stop. Nil discards them.
	Log io.Writer
	// Extra defines services beyond the built-in ones, or replaces one of the same name.
	Extra []Definition
	// Env is added to the environment of each server.
	Env []string
}

// Status describes one service. Address and UI are the last recorded ones, also while it is stopped.
type Status struct {
	Service   Service `json:"service"`
	Version   string  `json:"version"`
	Installed bool    `json:"installed"`
	Running   bool    `json:"running"`
	Healthy   bool    `json:"healthy"`
	Address   string  `json:"address,omitempty"`
	UI        string  `json:"ui,omitempty"`
	PID       int     `json:"pid,omitempty"`
	LogFile   string  `json:"log_file,omitempty"`
}

// Default returns the stack under $FEEDER_HOME, or else ~/.feeder.
func Default(log io.Writer) (*Stack, error) {
	if home := os.Getenv("FEEDER_HOME"); home != "" {
		return &Stack{Home: home, Log: log}, nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return nil, fmt.Errorf("no folder for the local stack: %w (set FEEDER_HOME)", err)
	}
	return &Stack{Home: filepath.Join(user, ".feeder"), Log: log}, nil
}

// Up installs and starts whichever of the services need it (none named means all) and
// waits until each answers. It returns those that are up, also when another has failed.
// The error wraps an *InstallError if a service could not be installed.
func (s *Stack) Up(ctx context.Context, services ...Service) ([]Status, error) {
	return s.each(services, func(srv *server) (Status, bool, error) {
		if status := srv.status(ctx); status.Healthy {
			return status, true, nil
		}
		if err := srv.up(ctx); err != nil {
			return Status{}, false, err
		}
		status := srv.describe()
		status.Healthy = status.Running
		return status, true, nil
	})
}

// Down stops the services (none named means all), by force if they do not stop when
// asked, and keeps their data. It returns those that it stopped.
func (s *Stack) Down(ctx context.Context, services ...Service) ([]Status, error) {
	return s.each(services, func(srv *server) (Status, bool, error) {
		stopped, err := srv.down(ctx)
		return srv.describe(), stopped, err
	})
}

// Status reports on the services (none named means all). It changes nothing.
func (s *Stack) Status(ctx context.Context, services ...Service) ([]Status, error) {
	return s.each(services, func(srv *server) (Status, bool, error) {
		return srv.status(ctx), true, nil
	})
}

// each runs do on the services side by side, and returns in order the statuses that it says to keep.
func (s *Stack) each(services []Service, do func(*server) (status Status, keep bool, err error)) ([]Status, error) {
	servers, err := s.servers(services)
	if err != nil {
		return nil, err
	}
	statuses := make([]Status, len(servers))
	errs := make([]error, len(servers))
	var wg sync.WaitGroup
	for i, srv := range servers {
		wg.Go(func() {
			status, keep, err := do(srv)
			if keep {
				statuses[i] = status
			}
			errs[i] = err
		})
	}
	wg.Wait()
	return slices.DeleteFunc(statuses, func(s Status) bool { return s.Service == "" }), errors.Join(errs...)
}

func (s *Stack) servers(services []Service) ([]*server, error) {
	if len(services) == 0 {
		services = Services()
		for _, def := range s.Extra {
			services = append(services, def.Service)
		}
	}
	var servers []*server
	for i, service := range services {
		if slices.Contains(services[:i], service) {
			continue
		}
		srv, err := s.server(service)
		if err != nil {
			return nil, err
		}
		servers = append(servers, srv)
	}
	return servers, nil
}

// Install installs a program that is no server, if need be, and returns its folder.
func (s *Stack) Install(ctx context.Context, p Program) (string, error) {
	_, dir, err := s.folders()
	if err != nil {
		return "", err
	}
	programs := shelf{dir: dir, progress: progress{s.Log}}
	return programs.path(p), programs.install(ctx, p)
}

func (s *Stack) folders() (home, programs string, err error) {
	if s.Home == "" {
		return "", "", errors.New("the local stack has no home folder")
	}
	// Servers run in their own folders, so every path given to them must be absolute.
	if home, err = filepath.Abs(s.Home); err != nil {
		return "", "", err
	}
	programs = filepath.Join(home, "programs")
	if s.Programs != "" {
		if programs, err = filepath.Abs(s.Programs); err != nil {
			return "", "", err
		}
	}
	// An install records its own path, which must outlive any link that led to it.
	if target, err := filepath.EvalSymlinks(programs); err == nil {
		programs = target
	}
	return home, programs, nil
}

// Definition returns how the stack runs a service.
func (s *Stack) Definition(service Service) (Definition, error) {
	for _, def := range slices.Concat(s.Extra, builtIn()) {
		if def.Service == service {
			return def, nil
		}
	}
	return Definition{}, unknownService(string(service))
}

func (s *Stack) server(service Service) (*server, error) {
	definition, err := s.Definition(service)
	if err != nil {
		return nil, err
	}
	home, programs, err := s.folders()
	if err != nil {
		return nil, err
	}
	progress := progress{s.Log}
	return &server{
		env:        s.Env,
		Definition: definition,
		home:       home,
		dir:        filepath.Join(home, string(service)),
		programs:   shelf{dir: programs, progress: progress},
		progress:   progress,
	}, nil
}

// progress writes whole lines to a writer that need not be safe for concurrent use.
type progress struct{ w io.Writer }

var progressMu sync.Mutex

func (p progress) say(line string) {
	if p.w == nil {
		return
	}
	progressMu.Lock()
	defer progressMu.Unlock()
	_, _ = io.WriteString(p.w, line+"\n")
}
