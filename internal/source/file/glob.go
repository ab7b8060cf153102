package file

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"feeder/internal/blob"
	"feeder/internal/fault"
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
	// export is set for numbered shards, which are one input.
	export *export
}

// depth is how many of the path's names lie at or below the first wildcard.
func (m match) depth() int {
	first := slices.Index(m.wild, true)
	if first < 0 {
		return 0
	}
	return len(m.wild) - first
}

// globbed is all that `file:` leads to.
type globbed struct {
	matches []match
	// deadEnds are the folders that a wildcard chose, and in which the rest of the pattern matches nothing.
	deadEnds []match
}

func (g globbed) isLiteral() bool { return g.matches[0].depth() == 0 }

// movedChildren returns moved for what m holds. A new entry sets both of a folder's times; a rename sets only one.
func (m match) movedChildren() time.Time {
	if slices.Contains(m.wild, true) && !m.info.Changed.Equal(m.info.Modified) {
		return later(m.moved, m.info.Changed)
	}
	return m.moved
}

// stat reports a path that is not there as not found, without an error.
func (s *Source) stat(ctx context.Context, path string) (blob.Info, bool, error) {
	info, err := s.Files.Store.Stat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return blob.Info{}, false, nil
	}
	if err != nil {
		return blob.Info{}, false, s.Files.StoreError(path, err)
	}
	return info, true, nil
}

// A listing has a directory's names, and what the store told of each along with it.
type listing map[string]blob.Info

func (l listing) names() []string { return slices.Sorted(maps.Keys(l)) }

func (s *Source) list(ctx context.Context, dir string) (listing, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	listed, err := s.Files.Store.List(ctx, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, s.Files.StoreError(dir, err)
	}
	return listed, nil
}

// statIn is stat for a path in a directory that has been listed.
func (s *Source) statIn(ctx context.Context, l listing, path string) (blob.Info, bool, error) {
	if info := l[filepath.Base(path)]; info.Dir || info.Regular {
		return info, true, nil
	}
	return s.stat(ctx, path)
}

// base returns the directory that a glob starts from, if it is there, and the pattern below it.
func (s *Source) base(ctx context.Context) (_ []match, pattern string, _ error) {
	base, pattern := ".", s.spec.File
	if s.Files.Scheme != "" {
		// Credentials may be good for one prefix alone, so the search starts there.
		literal := pattern[:strings.IndexAny(pattern+"*", "*?[")]
		end := strings.LastIndex(literal, separator) + 1
		return []match{{path: filepath.Clean(pattern[:end]), info: blob.Info{Dir: true}}}, pattern[end:], nil
	}
	if rel, err := filepath.Rel(s.spec.Root, pattern); err == nil && filepath.IsLocal(rel) {
		base, pattern = s.spec.Root, rel
	} else if filepath.IsAbs(pattern) {
		base, pattern = separator, pattern[len(separator):]
	}
	info, found, err := s.stat(ctx, base)
	if !found {
		return nil, "", err
	}
	return []match{{path: base, info: info}}, pattern, nil
}

// glob differs from filepath.Glob in that the root is literal, hidden names do not match, and a directory
// that cannot be read is an error. So is a path within a table, which comes before any advice on markers or dates.
func (s *Source) glob(ctx context.Context) (found globbed, _ error) {
	matches, pattern, err := s.base(ctx)
	if err != nil {
		return found, err
	}
	furthest := s.spec.File
	segments := strings.Split(pattern, separator)
	for i, segment := range segments {
		var next []match
		for _, parent := range matches {
			children, err := s.expand(ctx, parent, segment)
			if err == nil && i == len(segments)-1 {
				children, err = s.joinShards(ctx, segment, children)
			}
			if err != nil {
				return found, err
			}
			if len(children) == 0 && parent.info.Dir && parent.depth() > 0 {
				found.deadEnds = append(found.deadEnds, parent)
			}
			furthest, next = parent.path, append(next, children...)
		}
		matches = next
	}
	if len(matches) > 0 {
		furthest = matches[len(matches)-1].path
	}
	found.matches = matches
	return found, s.refuseTablesAbove(ctx, furthest, len(furthest))
}

func (s *Source) expand(ctx context.Context, parent match, segment string) ([]match, error) {
	var listed listing
	child := func(name string, wild bool) ([]match, error) {
		path := filepath.Join(parent.path, name)
		info, found, err := s.statIn(ctx, listed, path)
		if !found {
			return nil, err
		}
		return []match{{path: path, info: info, wild: append(slices.Clip(parent.wild), wild), moved: parent.movedChildren()}}, nil
	}
	matches, err := child(segment, false)
	if err != nil || matches != nil || !parent.info.Dir || !strings.ContainsAny(segment, "*?[") {
		return matches, err
	}
	if _, err := filepath.Match(segment, ""); err != nil || strings.Contains(segment, "**") {
		if err := s.refuseTablesAbove(ctx, parent.path, len(parent.path)); err != nil {
			return nil, err
		}
		return nil, fault.Config.Errorf("`file:` %s is not a valid pattern; use *, ? or [0-9] within one name", s.Files.Name(s.spec.File))
	}
	if listed, err = s.list(ctx, parent.path); err != nil {
		return nil, err
	}
	for _, name := range listed.names() {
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
