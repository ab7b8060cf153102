package localstack

import (
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
)

//go:embed conda_install.py
var condaInstallScript string

// CondaProgram is a program that consists of one conda-forge package.
func CondaProgram(name, pkg, version string) Program {
	return Program{Name: name, Version: version, Install: func(ctx context.Context, in *Installer) error {
		return in.Conda(ctx, pkg+"="+version)
	}}
}

// Conda creates Dir from conda-forge packages, given as name=version.
// It uses micromamba if there is one, and otherwise needs only Python 3.
func (in *Installer) Conda(ctx context.Context, specs ...string) error {
	if micromamba, err := exec.LookPath("micromamba"); err == nil {
		return in.Run(ctx, Command{
			Args: append([]string{
				micromamba, "create", "--yes", "--root-prefix", in.cache("micromamba"), "--prefix", in.Dir,
				"--override-channels", "--channel", "conda-forge",
			}, specs...),
			Env: []string{"MAMBA_REGISTER_ENVS=false"},
		})
	}
	if !in.shelf.has(rattler()) {
		if err := checkPython(ctx); err != nil {
			return err
		}
	}
	if err := in.shelf.installLocked(ctx, rattler()); err != nil {
		return err
	}
	python := filepath.Join(in.shelf.path(rattler()), "bin", "python")
	return in.Run(ctx, Command{Args: append([]string{python, "-I", "-c", condaInstallScript, in.Dir, in.cache("rattler")}, specs...)})
}

// rattler is the conda installer that pip can install.
func rattler() Program {
	const version = "0.30.0"
	return Program{Name: "py-rattler", Version: version, Install: func(ctx context.Context, in *Installer) error {
		if err := in.Run(ctx, Command{Args: []string{"python3", "-I", "-m", "venv", in.Dir}}); err != nil {
			return err
		}
		return in.Pip(ctx, "py-rattler=="+version)
	}}
}

// Pip installs into the Python in Dir. It avoids the pip script, whose #! line breaks on a path with spaces.
func (in *Installer) Pip(ctx context.Context, specs ...string) error {
	return in.Run(ctx, Command{Args: append([]string{
		filepath.Join(in.Dir, "bin", "python"), "-I", "-m", "pip", "install", "--no-input", "--no-user", "--no-cache-dir",
		"--disable-pip-version-check", "--prefer-binary",
	}, specs...)})
}

// checkPython imports ensurepip because Debian and Ubuntu ship a python3 without it.
func checkPython(ctx context.Context) error {
	const check = "import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 10))"
	if exec.CommandContext(ctx, "python3", "-I", "-c", check).Run() == nil {
		return nil
	}
	return fmt.Errorf("this needs micromamba, or Python 3.10 or later with its venv module, on PATH (run: %s)",
		installHint("python3-venv", "python3"))
}

// installHint gives the command that installs a package on this system, from its Debian name and its name elsewhere.
func installHint(debian, other string) string {
	switch {
	case runtime.GOOS == "darwin":
		return "brew install " + other
	case exists("/etc/redhat-release"):
		return "sudo dnf install " + other
	case exists("/etc/arch-release"):
		return "sudo pacman -S " + other
	default:
		return "sudo apt-get install " + debian
	}
}
