// Package buildinfo says which build of Feeder is running.
package buildinfo

import (
	"cmp"
	"fmt"
	"runtime"
)

// version is set by the linker, as the Makefile does.
var version string

// Build describes a program.
type Build struct {
	// Version is the tag that it was built at, or else names the commit. After a plain `go build` it is "devel".
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Current returns the running program's Build.
func Current() Build {
	return Build{Version: cmp.Or(version, "devel"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (b Build) String() string { return fmt.Sprintf("%s (%s, %s)", b.Version, b.Go, b.Platform) }
