// Package table holds what the file formats share: guarded access to a part,
// the choice of columns, and the filling of batches.
package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/source"
)

// Files opens parts and names them for people.
type Files struct {
	Store blob.Store
	Root  string
	// Scheme, such as s3://, stands for the first slash of a path in an object store.
	Scheme string
}

// Path undoes Name.
func (f Files) Path(name string) string {
	if f.Scheme != "" {
		return "/" + strings.TrimPrefix(name, f.Scheme)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.Root, name)
}

// Name returns path as messages show it: as a URL, or relative to the root when under it.
func (f Files) Name(path string) string {
	if f.Scheme != "" {
		return f.Scheme + strings.TrimPrefix(path, "/")
	}
	if rel, err := filepath.Rel(f.Root, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

// StoreError says whether an error of the store is worth retrying.
func (f Files) StoreError(path string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fault.Config.Errorf("%s: permission denied; let the worker's user read it", f.Name(path))
	}
	return fmt.Errorf("read %s: %w", f.Name(path), err)
}

// Open fails if the part is no longer as it was listed. Progress may be nil.
func (f Files) Open(ctx context.Context, part source.Part, progress source.Progress) (*File, error) {
	file := &File{Name: f.Name(part.Path), Size: part.Size, files: f, part: part, progress: progress}
	var err error
	if file.blob, err = f.Store.Open(ctx, part.Path); err != nil {
		return nil, file.missing(err)
	}
	if err := file.Unchanged(ctx); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// Visit has read look at a part, unless that is empty, and explains its error.
func (f Files) Visit(ctx context.Context, part source.Part, progress source.Progress, read func(*File) error) error {
	if part.Size == 0 {
		return nil
	}
	file, err := f.Open(ctx, part, progress)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := read(file); err != nil {
		return file.Explain(ctx, err)
	}
	return file.Unchanged(ctx)
}

// File is an open part. It remembers a failure of the store, which a decoder
// could otherwise pass off as damage or as the end of the data.
type File struct {
	Name string
	Size int64

	files    Files
	part     source.Part
	blob     blob.File
	progress source.Progress
	failure  atomic.Pointer[error]
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset > f.Size {
		return 0, fmt.Errorf("offset %d is outside the file", offset)
	}
	n, err := f.blob.ReadAt(p, offset)
	if err != nil && (!errors.Is(err, io.EOF) || offset+int64(n) < f.Size) {
		failure := err
		if errors.Is(err, io.EOF) {
			failure = io.ErrUnexpectedEOF
		}
		f.failure.CompareAndSwap(nil, &failure)
		return n, failure
	}
	if f.progress != nil {
		f.progress(int64(n))
	}
	return n, err
}

// Close implements io.Closer.
func (f *File) Close() error { return f.blob.Close() }

// Unchanged returns nil if all that was read so far is the data that was listed.
func (f *File) Unchanged(ctx context.Context) error {
	info, err := f.files.Store.Stat(ctx, f.part.Path)
	if err != nil {
		return f.missing(err)
	}
	if info.Stamp != f.part.Stamp {
		return Changed(f.Name, "changed")
	}
	if failure := f.failure.Load(); failure != nil {
		return f.files.StoreError(f.part.Path, *failure)
	}
	return nil
}

// Explain returns the real cause of an error met while decoding: the end of the
// context, a change to the file, a failure of the store, or else bad input.
func (f *File) Explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if cause := f.Unchanged(ctx); cause != nil {
		return cause
	}
	if fault.KindOf(err) != "" {
		return err
	}
	// The cause is not wrapped: it may be an io.EOF, which callers take for success.
	return fault.BadInput.Errorf("%s is cut short or damaged: %s", f.Name, err.Error())
}

func (f *File) missing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return Changed(f.Name, "was removed")
	}
	return f.files.StoreError(f.part.Path, err)
}

// Changed is the error for an input that did not hold still.
func Changed(name, how string) error {
	return fault.BadInput.Errorf("%s %s during the run; run again once upstream has finished writing", name, how)
}
