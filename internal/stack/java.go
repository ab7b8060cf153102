package stack

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

const (
	javaHome        = "lib/jvm"
	mavenDependency = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
)

// java includes Maven, which fetches the servers that run on it.
func java() Program {
	const version = "21"
	return Program{Name: "java", Version: version, Install: func(ctx context.Context, in *Installer) error {
		return in.Conda(ctx, "openjdk="+version, "maven=3.9")
	}}
}

// maven runs a goal of the dependency plugin in Dir. The program must need java.
func (in *Installer) maven(ctx context.Context, goal string, args ...string) error {
	if err := os.MkdirAll(in.Dir, 0o750); err != nil {
		return err
	}
	prefix := in.shelf.path(java())
	return in.Run(ctx, Command{
		Args: slices.Concat([]string{
			filepath.Join(prefix, "bin", "mvn"), "--batch-mode", "--no-transfer-progress", "--update-snapshots",
			"-Dmaven.repo.local=" + in.cache("maven"), mavenDependency + ":" + goal,
		}, args),
		Env: []string{"JAVA_HOME=" + filepath.Join(prefix, javaHome)},
	})
}

// utf8Locale lets a JVM open paths that are not ASCII.
func utf8Locale() string {
	if runtime.GOOS == "darwin" {
		return "LC_ALL=en_US.UTF-8"
	}
	return "LC_ALL=C.UTF-8"
}
