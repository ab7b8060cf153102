package localstack

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

const (
	javaHome        = "lib/jvm"
	mavenDependency = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
)

const mavenProject = `<project>
<modelVersion>4.0.0</modelVersion>
<groupId>feeder</groupId><artifactId>local-stack</artifactId><version>1</version>
<dependencies>%s</dependencies>
</project>
`

//go:embed TrustStore.java
var trustStoreSource []byte

// java includes Maven, which fetches the servers that run on it.
func java() Program {
	const version = "21"
	return Program{Name: "java", Version: version, Install: func(ctx context.Context, in *Installer) error {
		return in.Conda(ctx, "openjdk="+version, "maven=3.9")
	}}
}

// JavaLibraries returns a program that is the jars of some Maven dependencies.
func JavaLibraries(name, version, dependencies string) Program {
	return Program{Name: name, Version: version, Needs: []Program{java()}, Install: func(ctx context.Context, in *Installer) error {
		return in.maven(ctx, dependencies, "copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory="+filepath.Join(in.Dir, "libs"))
	}}
}

// Java installs a program of JavaLibraries, and returns the start of a command that runs Java with them.
func (s *Stack) Java(ctx context.Context, libraries Program) ([]string, error) {
	dir, err := s.Install(ctx, libraries)
	if err != nil {
		return nil, err
	}
	prefix, err := s.Install(ctx, java())
	return []string{filepath.Join(prefix, javaHome, "bin", "java"), "-cp", filepath.Join(dir, "libs", "*")}, err
}

// maven makes Dir a project with those dependencies, and runs a goal of the
// dependency plugin in it. The program must need java.
func (in *Installer) maven(ctx context.Context, dependencies, goal string, args ...string) error {
	if err := os.MkdirAll(in.Dir, 0o750); err != nil {
		return err
	}
	pom := filepath.Join(in.Dir, "pom.xml")
	if err := os.WriteFile(pom, fmt.Appendf(nil, mavenProject, dependencies), 0o600); err != nil {
		return err
	}
	trust, err := in.trustSystemAuthorities(ctx)
	if err != nil {
		return err
	}
	prefix := in.shelf.path(java())
	return in.Run(ctx, Command{
		Args: slices.Concat([]string{
			filepath.Join(prefix, "bin", "mvn"), "--batch-mode", "--no-transfer-progress", "--update-snapshots",
			"--file", pom, "-Dmaven.repo.local=" + in.cache("maven"), mavenDependency + ":" + goal,
		}, trust, args),
		Env: []string{"JAVA_HOME=" + filepath.Join(prefix, javaHome), utf8Locale()},
	})
}

// trustSystemAuthorities returns the options that make Maven trust what the rest of the
// machine does. Our Java knows only the public authorities, not that of a company's mirror.
func (in *Installer) trustSystemAuthorities(ctx context.Context) ([]string, error) {
	bundles := []string{os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}
	i := slices.IndexFunc(bundles, exists)
	if i < 0 {
		return nil, nil
	}
	// The format demands a password, but the store holds only public certificates.
	const password = "public"
	source, store := filepath.Join(in.Dir, "TrustStore.java"), filepath.Join(in.Dir, "authorities.p12")
	if err := os.WriteFile(source, trustStoreSource, 0o600); err != nil {
		return nil, err
	}
	err := in.Run(ctx, Command{
		Args: []string{filepath.Join(in.shelf.path(java()), javaHome, "bin", "java"), source, bundles[i], store, password},
		Env:  []string{utf8Locale()},
	})
	return []string{"-Djavax.net.ssl.trustStore=" + store, "-Djavax.net.ssl.trustStorePassword=" + password}, err
}

// utf8Locale lets a JVM open paths that are not ASCII.
func utf8Locale() string {
	if runtime.GOOS == "darwin" {
		return "LC_ALL=en_US.UTF-8"
	}
	return "LC_ALL=C.UTF-8"
}
