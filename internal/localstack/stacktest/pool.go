package stacktest

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"feeder/internal/localstack"
)

// pool is this process's membership of the folder where test stacks live:
//
//	programs/   installs, kept between runs
//	homes/      the shared home and the private ones, kept while any member remains
//
// Each member holds a shared lock, which the kernel drops if it crashes. Whoever finds
// no other member, on arriving or on leaving, stops every server and deletes the homes.
type pool struct {
	root   string
	member *flock.Flock
}

func join(root string) (*pool, error) {
	p := &pool{root: root, member: flock.New(filepath.Join(root, "members.lock"))}
	if err := os.MkdirAll(p.programs(), 0o750); err != nil {
		return nil, err
	}
	return p, p.atDoor(func() error {
		if err := p.sweepIfEmpty(); err != nil {
			return err
		}
		if err := p.furnish(p.sharedHome()); err != nil {
			return err
		}
		return p.member.RLock()
	})
}

func (p *pool) leave() error {
	return p.atDoor(func() error {
		if err := p.member.Unlock(); err != nil {
			return err
		}
		return p.sweepIfEmpty()
	})
}

// atDoor lets one process arrive or leave at a time, so that two who leave together
// cannot each count on the other to sweep.
func (p *pool) atDoor(do func() error) error {
	door := flock.New(filepath.Join(p.root, "door.lock"))
	if err := door.Lock(); err != nil {
		return err
	}
	return errors.Join(do(), door.Unlock())
}

func (p *pool) sweepIfEmpty() error {
	if empty, err := p.member.TryLock(); err != nil || !empty {
		return err
	}
	homes, err := os.ReadDir(p.homes())
	if os.IsNotExist(err) {
		err = nil
	}
	for _, home := range homes {
		err = errors.Join(err, discard(open(filepath.Join(p.homes(), home.Name()))))
	}
	return errors.Join(err, p.member.Unlock())
}

func (p *pool) programs() string   { return filepath.Join(p.root, "programs") }
func (p *pool) homes() string      { return filepath.Join(p.root, "homes") }
func (p *pool) sharedHome() string { return filepath.Join(p.homes(), "shared") }

// newPrivateHome is in the pool, not in t.TempDir, so that a sweep finds the servers of a test that crashed.
func (p *pool) newPrivateHome() (string, error) {
	home, err := os.MkdirTemp(p.homes(), "private-")
	if err != nil {
		return "", err
	}
	return home, p.furnish(home)
}

// furnish puts a test stack's settings in its home, where a child process finds them too.
func (p *pool) furnish(home string) error {
	if err := os.MkdirAll(home, 0o750); err != nil {
		return err
	}
	if err := os.Symlink(p.programs(), filepath.Join(home, "programs")); err != nil && !os.IsExist(err) {
		return err
	}
	return os.WriteFile(filepath.Join(home, localstack.FreePortsFile), nil, 0o600)
}

// open spares the cores: a test's servers do not live long enough to repay Java's optimising compiler, and have memory to spare.
func open(home string) *localstack.Stack {
	return &localstack.Stack{Home: home, Extra: testOnly(), Env: []string{"JDK_JAVA_OPTIONS=-XX:TieredStopAtLevel=1", "GOGC=300"}}
}

// discard keeps the home of a server that would not stop: its pid file is the only way to find it.
func discard(s *localstack.Stack) error {
	if _, err := s.Down(context.Background()); err != nil {
		return err
	}
	return os.RemoveAll(s.Home)
}
