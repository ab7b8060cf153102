// Package blob is all that sources ask of a file system, so that an object store can be one.
package blob

import (
	"context"
	"io"
	"strings"
	"time"
)

// Store lists and reads files. It is used concurrently. A path that is not there gives
// an error that matches fs.ErrNotExist, and one that is forbidden fs.ErrPermission.
type Store interface {
	Stat(ctx context.Context, path string) (Info, error)
	// List returns the names in a directory, in any order.
	List(ctx context.Context, dir string) ([]string, error)
	// ListSome is List, but stops after limit names.
	ListSome(ctx context.Context, dir string, limit int) ([]string, error)
	Open(ctx context.Context, path string) (File, error)
}

// Scheme returns the start of a URL, such as s3://, and "" for a local path.
func Scheme(url string) string {
	name, _, found := strings.Cut(url, "://")
	if !found || strings.Contains(name, "/") {
		return ""
	}
	return name + "://"
}

// Stating is a Store whose listing describes each entry, which spares a call for each.
type Stating interface {
	ListInfo(ctx context.Context, dir string) (map[string]Info, error)
}

// File is read in ranges.
type File interface {
	io.ReaderAt
	io.Closer
}

// Info describes what a path leads to. A pipe or a device is neither Dir nor Regular.
type Info struct {
	Dir      bool
	Regular  bool
	Size     int64
	Modified time.Time
	// Changed is when the path was last written or renamed. Unlike Modified, a copy cannot carry it over.
	Changed time.Time
	// Stamp changes whenever the content may have.
	Stamp string
}
