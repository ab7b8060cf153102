package file

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/source/file/blob"
)

const separator = string(filepath.Separator)

// match is a path that `file:` leads to.
type match struct {
	path string
	info blob.Info
	// wild says, for each of the path's last names, whether a wildcard chose it.
	wild []bool
	// moved is when one of the partition's outer folders, such as month=03, was last renamed into place.
	moved time.Time
}

// movedChildren returns moved for what m holds. A new entry sets both of a folder's times; a rename sets only one.
func (m match) movedChildren() time.Time {
	if slices.Contains(m.wild, true) && !m.info.Changed.Equal(m.info.Modified) {
		return later(m.moved, m.info.Changed)
	}
	return m.moved
}

// stat reports a path that is not there as not found, without an error.
func (s *Source) stat(ctx context.Context, path string) (blob.Info, bool, error) {
	info, err := s.files.Store.Stat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return blob.Info{}, false, nil
	}
	if err != nil {
		return blob.Info{}, false, s.files.StoreError(path, err)
	}
	return info, true, nil
}

func (s *Source) list(ctx context.Context, dir string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	names, err := s.files.Store.List(ctx, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, s.files.StoreError(dir, err)
	}
	return names, nil
}

// glob differs from filepath.Glob in that the root is literal, hidden names
// do not match, and a directory that cannot be read is an error.
func (s *Source) glob(ctx context.Context) ([]match, error) {
	base, pattern := ".", s.spec.File
	if rel, err := filepath.Rel(s.spec.Root, pattern); err == nil && filepath.IsLocal(rel) {
		base, pattern = s.spec.Root, rel
	} else if filepath.IsAbs(pattern) {
		base, pattern = separator, pattern[len(separator):]
	}
	info, found, err := s.stat(ctx, base)
	if !found {
		return nil, err
	}
	matches := []match{{path: base, info: info}}
	for segment := range strings.SplitSeq(pattern, separator) {
		var next []match
		for _, parent := range matches {
			children, err := s.expand(ctx, parent, segment)
			if err != nil {
				return nil, err
			}
			next = append(next, children...)
		}
		matches = next
	}
	return matches, nil
}

func (s *Source) expand(ctx context.Context, parent match, segment string) ([]match, error) {
	child := func(name string, wild bool) ([]match, error) {
		path := filepath.Join(parent.path, name)
		info, found, err := s.stat(ctx, path)
		if !found {
			return nil, err
		}
		return []match{{path, info, append(parent.wild[:len(parent.wild):len(parent.wild)], wild), parent.movedChildren()}}, nil
	}
	matches, err := child(segment, false)
	if err != nil || matches != nil || !parent.info.Dir || !strings.ContainsAny(segment, "*?[") {
		return matches, err
	}
	if _, err := filepath.Match(segment, ""); err != nil || strings.Contains(segment, "**") {
		return nil, fault.Config.Errorf("`file:` %s is not a valid pattern; use *, ? or [0-9] within one name", s.files.Name(s.spec.File))
	}
	names, err := s.list(ctx, parent.path)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if ok, _ := filepath.Match(segment, name); !ok || hidden(name) && name[0] != segment[0] {
			continue
		}
		found, err := child(name, true)
		if err != nil {
			return nil, err
		}
		matches = append(matches, found...)
	}
	return matches, nil
}

// hidden follows Spark, to which _region=eu is a partition and not a hidden folder.
func hidden(name string) bool {
	return name[0] == '.' || name[0] == '_' && !strings.Contains(name, "=")
}
