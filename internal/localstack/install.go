package localstack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// stampFile is written last. A program's folder without it is debris.
const stampFile = ".installed"

// Program is one pinned install. Changing what Install does calls for a new Name or Version.
type Program struct {
	Name    string
	Version string
	// Needs lists the programs that must be there for this one to install or run.
	Needs []Program
	// Install creates the folder Installer.Dir and fills it.
	Install func(context.Context, *Installer) error
}

// InstallError means that a program could not be installed, as opposed to a server that failed.
type InstallError struct {
	Program string
	Version string
	Err     error
}

func (e *InstallError) Error() string {
	return fmt.Sprintf("install %s %s: %v", e.Program, e.Version, e.Err)
}

func (e *InstallError) Unwrap() error { return e.Err }

// shelf is a folder of installed programs.
type shelf struct {
	dir      string
	progress progress
}

func (s shelf) path(p Program) string { return filepath.Join(s.dir, p.Name+"-"+p.Version) }

func (s shelf) has(p Program) bool {
	for _, need := range p.Needs {
		if !s.has(need) {
			return false
		}
	}
	return exists(filepath.Join(s.path(p), stampFile))
}

// install does one install at a time on a shelf, because installs share download caches.
func (s shelf) install(ctx context.Context, p Program) error {
	if s.has(p) {
		return nil
	}
	unlock, err := lockDir(ctx, s.dir, func() {
		s.progress.say(fmt.Sprintf("%s is waiting for another install to finish", p.Name))
	})
	if err != nil {
		return err
	}
	defer unlock()
	return s.installLocked(ctx, p)
}

func (s shelf) installLocked(ctx context.Context, p Program) error {
	for _, need := range p.Needs {
		if err := s.installLocked(ctx, need); err != nil {
			return err
		}
	}
	if s.has(p) {
		return nil
	}
	s.progress.say(fmt.Sprintf("installing %s %s", p.Name, p.Version))
	err := s.build(ctx, p)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("install %s: %w", p.Name, ctx.Err())
	}
	return &InstallError{Program: p.Name, Version: p.Version, Err: err}
}

// build installs in place rather than by rename: conda packages and venvs embed their path.
func (s shelf) build(ctx context.Context, p Program) error {
	dir := s.path(p)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	log, err := os.Create(dir + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	if err := p.Install(ctx, &Installer{Dir: dir, shelf: s, log: log}); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, stampFile), nil, 0o600)
}

// Installer is what a Program installs itself with.
type Installer struct {
	// Dir is the program's folder. It does not exist yet.
	Dir string

	shelf shelf
	log   *os.File
}

// Run runs one step of an install. The step keeps the caller's whole environment, so
// that the user's mirrors, proxies and certificates apply.
func (in *Installer) Run(ctx context.Context, c Command) error {
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir = in.shelf.dir
	cmd.Env = append(os.Environ(), c.Env...)
	cmd.Stdout, cmd.Stderr = in.log, in.log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = killGrace
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w%s", filepath.Base(c.Args[0]), err, logTail(in.log.Name()))
	}
	return nil
}

func (in *Installer) cache(name string) string { return filepath.Join(in.shelf.dir, "cache", name) }
