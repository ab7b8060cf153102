package rank

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/spec"
)

const (
	declarationFile = "features.json"
	separator       = string(filepath.Separator)
	wildcards       = "*?["
)

// finder lists the versions of a registry.
type finder struct {
	store blob.Store
	// base is taken literally, and each of patterns is one name below it.
	base     string
	patterns []string
	marker   string
}

// candidate is a path that may be a version.
type candidate struct {
	name, path string
	// inVersion says that a wildcard chose the directory that holds path, which is then subject to the marker.
	inVersion bool
}

// file is absent if its path is empty.
type file struct {
	path string
	blob.Info
}

// version has the files of one model.
type version struct {
	model, declaration file
	// shared says that the declaration is also that of the models beside this one.
	shared bool
}

func (v version) stamp() string {
	return v.model.path + " " + v.model.Stamp + " " + v.declaration.Stamp
}

func newFinder(store blob.Store, source spec.Source) (finder, error) {
	f := finder{store: store, base: separator, marker: source.Marker}
	rest := source.File
	if source.InS3() {
		rest = strings.TrimPrefix(rest, spec.S3Scheme)
	} else if rel, err := filepath.Rel(source.Root, rest); err == nil && filepath.IsLocal(rel) {
		f.base, rest = source.Root, rel
	}
	for name := range strings.SplitSeq(rest, separator) {
		if f.patterns == nil && !strings.ContainsAny(name, wildcards) {
			f.base = filepath.Join(f.base, name)
			continue
		}
		if _, err := filepath.Match(name, ""); err != nil || strings.Contains(name, "**") {
			return f, fault.Config.Errorf("rank.model: %s is not a valid pattern; use *, ? or [0-9] within one name", rest)
		}
		if name != "" {
			f.patterns = append(f.patterns, name)
		}
	}
	return f, nil
}

func (f finder) stat(ctx context.Context, path string) (file, error) {
	info, err := f.store.Stat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return file{}, nil
	}
	return file{path, info}, err
}

// list returns the names in dir that match, without those that a model cannot have.
func (f finder) list(ctx context.Context, dir, pattern string) ([]string, error) {
	entries, err := f.store.List(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(name string) bool {
		matches, _ := filepath.Match(pattern, name)
		return !matches || name == declarationFile || name == f.marker || ignored.MatchString(name)
	}), err
}

var ignored = regexp.MustCompile(`(?i)^[._]|^readme|(\.(tmp|temp|part|partial|bak|md|crc|md5|sha256)|~)$`)

// candidates returns the newest first.
func (f finder) candidates(ctx context.Context) ([]candidate, error) {
	patterns := f.patterns
	if patterns == nil {
		base, err := f.stat(ctx, f.base)
		if err != nil || !base.Dir {
			return []candidate{{name: filepath.Base(f.base), path: f.base}}, err
		}
		patterns = []string{"*"}
	}
	found := []candidate{{path: f.base}}
	for depth, pattern := range patterns {
		var next []candidate
		for _, parent := range found {
			dir, err := f.stat(ctx, parent.path)
			var names []string
			if err == nil && dir.Dir {
				names, err = f.list(ctx, parent.path, pattern)
			}
			if err != nil {
				return nil, err
			}
			for _, name := range names {
				next = append(next, candidate{filepath.Join(parent.name, name), filepath.Join(parent.path, name), depth > 0})
			}
		}
		found = next
	}
	keys := make(map[string]string, len(found))
	for _, c := range found {
		keys[c.name] = naturalKey(c.name)
	}
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(strings.Compare(keys[b.name], keys[a.name]), strings.Compare(b.name, a.name))
	})
	return found, nil
}

var digits = regexp.MustCompile(`[0-9]+`)

// naturalKey sorts v9 before v10, and v1.txt before v1.1.txt, as v1/model.txt before v1.1/model.txt.
func naturalKey(name string) string {
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".txt"), ".json")
	return digits.ReplaceAllStringFunc(strings.ReplaceAll(name, separator, "\x00"), func(number string) string {
		return strings.Repeat("0", max(20-len(number), 0)) + number
	})
}

// resolve returns a version without a model if the candidate is gone, or not ready.
func (f finder) resolve(ctx context.Context, c candidate) (version, error) {
	found, err := f.stat(ctx, c.path)
	if err != nil || !found.Dir && !found.Regular {
		return version{}, err
	}
	dir, ownDir := filepath.Dir(c.path), found.Dir || c.inVersion
	if found.Dir {
		dir = c.path
	}
	if ownDir && f.marker != "" {
		if marker, err := f.stat(ctx, filepath.Join(dir, f.marker)); err != nil || marker.path == "" {
			return version{}, err
		}
	}
	if found.Dir {
		if found, err = f.modelIn(ctx, dir); err != nil {
			return version{}, err
		}
	}
	declaration, err := f.stat(ctx, filepath.Join(dir, declarationFile))
	return version{model: found, declaration: declaration, shared: !ownDir}, err
}

// modelNames picks the model among a version's files: by the first of these that any of them matches.
var modelNames = []*regexp.Regexp{
	regexp.MustCompile(`^model\.(txt|json)$`), regexp.MustCompile(`^model\.`), regexp.MustCompile(`\.(txt|json)$`), regexp.MustCompile(``),
}

func (f finder) modelIn(ctx context.Context, dir string) (file, error) {
	names, err := f.list(ctx, dir, "*")
	if err != nil {
		return file{}, err
	}
	slices.Sort(names)
	for _, pattern := range modelNames {
		switch matches := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !pattern.MatchString(name) }); len(matches) {
		case 0:
		case 1:
			return f.stat(ctx, filepath.Join(dir, matches[0]))
		default:
			return file{}, layoutError{fmt.Errorf("it holds both %s and %s; name just one file model.txt or model.json", matches[0], matches[1])}
		}
	}
	return file{}, nil
}
