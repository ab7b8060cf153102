package writers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

// python runs a script with the pinned packages, which it installs once, or with the Python that FEEDER_TEST_PYTHON names.
func python(t *testing.T, args ...string) {
	t.Helper()
	program, env := os.Getenv("FEEDER_TEST_PYTHON"), os.Environ()
	if program == "" {
		dir := install(t)
		program = filepath.Join(dir, "bin", "python")
		env = append(env, "JAVA_HOME="+filepath.Join(dir, "lib", "jvm"))
	}
	cmd := exec.CommandContext(t.Context(), program, append([]string{"-B"}, args...)...)
	cmd.Env = env
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func install(t *testing.T) string {
	t.Helper()
	requirements, err := filepath.Abs("testdata/requirements.txt")
	must(t, err)
	version := fmt.Sprintf("%.4x", sha256.Sum256(read(t, requirements)))
	dir, err := stacktest.Private(t).Install(t.Context(), localstack.Program{
		Name:    "writers",
		Version: version,
		Install: func(ctx context.Context, in *localstack.Installer) error {
			if err := in.Conda(ctx, "python=3.12", "pip", "openjdk=21"); err != nil {
				return err
			}
			return in.Pip(ctx, "--requirement", requirements)
		},
	})
	must(t, err)
	return dir
}
