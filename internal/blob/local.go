package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Local is the host's file system. It follows symbolic links.
type Local struct{}

// Stat puts the change time in the stamp, since a copy can restore size and modification time.
func (Local) Stat(_ context.Context, path string) (Info, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	for errors.Is(err, unix.EINTR) {
		err = unix.Stat(path, &stat)
	}
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return Info{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return Info{
		Dir:      stat.Mode&unix.S_IFMT == unix.S_IFDIR,
		Regular:  stat.Mode&unix.S_IFMT == unix.S_IFREG,
		Size:     stat.Size,
		Modified: time.Unix(stat.Mtim.Unix()).UTC(),
		Changed:  time.Unix(stat.Ctim.Unix()).UTC(),
		Stamp:    fmt.Sprintf("%d-%d-%d", stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()),
	}, nil
}

// Linked returns when path was made a symbolic link or renamed as one, which Stat does not tell. It is zero for anything else.
func (Local) Linked(path string) time.Time {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFLNK {
		return time.Time{}
	}
	return time.Unix(stat.Ctim.Unix()).UTC()
}

// List implements Store.
func (Local) List(_ context.Context, dir string) (map[string]Info, error) {
	entries, err := os.ReadDir(dir)
	infos := make(map[string]Info, len(entries))
	for _, entry := range entries {
		infos[entry.Name()] = Info{}
	}
	return infos, err
}

// ListSome implements Store.
func (Local) ListSome(_ context.Context, dir string, limit int) ([]string, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(limit)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return names, err
}

// Open does not block if a pipe has taken the file's place.
func (Local) Open(_ context.Context, path string) (File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
}
