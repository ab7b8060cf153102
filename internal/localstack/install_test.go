package localstack_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

// withOwnPrograms returns a private stack that has nothing installed.
func withOwnPrograms(t *testing.T) (*localstack.Stack, *strings.Builder) {
	t.Helper()
	s, log := stacktest.Private(t), new(strings.Builder)
	s.Programs, s.Log = filepath.Join(s.Home, "own programs"), log
	return s, log
}

func TestHalfFinishedInstallIsRedone(t *testing.T) {
	s, log := withOwnPrograms(t)
	var debris string
	broken := localstack.RedisDefinition()
	broken.Program.Install = func(ctx context.Context, in *localstack.Installer) error {
		debris = filepath.Join(in.Dir, "debris")
		return errors.Join(os.MkdirAll(debris, 0o750), in.Run(ctx, localstack.Command{Args: []string{"sh", "-c", "echo connection lost; exit 1"}}))
	}
	s.Extra = []localstack.Definition{broken}
	_, err := s.Up(t.Context(), localstack.Redis)
	wantError(t, err, "install redis", "connection lost", s.Programs)
	if status(t, s, localstack.Redis).Installed {
		t.Fatal("a failed install counts as installed")
	}

	s.Extra = nil
	wantOwnRedis(t, up(t, s, localstack.Redis))
	if _, err := os.Stat(debris); err == nil {
		t.Error("the failed install's files are still there")
	}
	down(t, s)
	up(t, s, localstack.Redis)
	if n := strings.Count(log.String(), "installing redis 8.8.0"); n != 2 {
		t.Errorf("installed %d times, want the failure and one more:\n%s", n, log)
	}
}

func TestMissingPrerequisiteGivesTheCommand(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := (&localstack.Stack{Home: t.TempDir()}).Up(t.Context(), localstack.Redis)
	wantError(t, err, "micromamba", "Python 3", "(run: ", " python3")
	if _, ok := errors.AsType[*localstack.InstallError](err); !ok {
		t.Errorf("got a %T, want an InstallError", err)
	}
}

func TestInstallWithOnlyPython(t *testing.T) {
	s, log := withOwnPrograms(t)
	// Asking Python for itself sees through a version manager's shim, which needs the usual PATH.
	python, err := exec.CommandContext(t.Context(), "python3", "-c", "import sys; print(sys.executable, end='')").Output()
	if err != nil {
		stacktest.Skip(t, "no python3: "+err.Error())
	}
	bin := t.TempDir()
	check(t, os.Symlink(string(python), filepath.Join(bin, "python3")))
	t.Setenv("PATH", bin)

	wantOwnRedis(t, up(t, s, localstack.Redis))
	if !strings.Contains(log.String(), "installing py-rattler") {
		t.Errorf("installed by other means:\n%s", log)
	}
}
