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
	// List returns the entries of a directory by name. An Info is zero unless the listing itself describes the entry, which spares a Stat.
	List(ctx context.Context, dir string) (map[string]Info, error)
	// ListSome returns at most limit of a directory's names, in any order.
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
