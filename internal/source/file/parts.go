package file

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/file/partition"
)

// maxDepth ends a loop of symbolic links.
const maxDepth = 16

// walk visits what is not hidden under dir, and Databricks' markers, in natural order and a folder before its content.
func (s *Source) walk(ctx context.Context, dir string, depth int, visit func(path string, info blob.Info) error) error {
	if depth > maxDepth {
		return fault.BadInput.Errorf("%s is more than %d folders deep; is there a loop of links?", s.Files.Name(dir), maxDepth)
	}
	listed, err := s.list(ctx, dir)
	if err != nil {
		return err
	}
	names := slices.SortedFunc(maps.Keys(listed), compareNatural)
	if err := s.refuseTableFolder(ctx, dir, names); err != nil {
		return err
	}
	for _, name := range names {
		if hidden(name) && !commitMarker.MatchString(name) || name == s.spec.Marker {
			continue
		}
		path := filepath.Join(dir, name)
		info, _, err := s.statIn(ctx, listed, path)
		if err == nil {
			err = visit(path, info)
		}
		if err == nil && info.Dir {
			err = s.walk(ctx, path, depth+1, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refuseManyDays stops a directory of many days from being read as one input.
// One day's partition may be divided as it likes.
func (s *Source) refuseManyDays(ctx context.Context, c candidate) error {
	if c.time.Unit >= partition.Day && strings.Contains(filepath.Base(c.path), "=") {
		return nil
	}
	return s.walk(ctx, c.path, 0, func(path string, info blob.Info) error {
		if !info.Dir {
			return nil
		}
		inner := strings.Split(strings.TrimPrefix(path, c.path+separator), separator)
		covers := s.calendar.Covers
		covers.Partition = ""
		t, used, err := partition.Parse(timeNames(path, len(inner)), covers)
		if err == nil && (!t.Dated() || !used[len(used)-1]) {
			return nil
		}
		// year=2026/month=03 is dated, but the pattern to suggest goes on to the days.
		if days, _ := s.list(ctx, path); err == nil && t.Unit == partition.Month && slices.ContainsFunc(days.names(), isDayFolder) {
			return nil
		}
		for i, name := range inner {
			if key, _, keyed := strings.Cut(name, "="); keyed {
				inner[i] = key + "=*"
			} else if strings.ContainsAny(name, "0123456789") {
				inner[i] = "*"
			}
		}
		return fault.Config.Errorf("%s holds dated partitions, such as %s, which would be merged; to take the newest, set `file: %s`",
			s.Files.Name(c.path), s.Files.Name(path), s.Files.Name(filepath.Join(c.path, filepath.Join(inner...))))
	})
}

func isDayFolder(name string) bool {
	return strings.HasPrefix(name, "day=") && isNumber(name[len("day="):])
}

// listParts fills in the input's parts, and moves its ReadyAt up to the newest of them.
func (s *Source) listParts(ctx context.Context, in *source.Input, top match) error {
	add := func(path string, info blob.Info) error {
		if info.Dir {
			return nil
		}
		if !info.Regular {
			return fault.BadInput.Errorf("%s is not a regular file; a pipe, a device or a broken link cannot be an input", s.Files.Name(path))
		}
		in.Parts = append(in.Parts, source.Part{Path: path, Size: info.Size, Stamp: info.Stamp})
		if info.Modified.After(in.ReadyAt) {
			in.ReadyAt = info.Modified
		}
		return nil
	}
	var err error
	switch {
	case top.export != nil:
		err = s.walkExport(ctx, top, add)
	case top.info.Dir:
		err = s.walk(ctx, in.Path, 0, add)
	default:
		return add(in.Path, top.info)
	}
	if err != nil {
		return err
	}
	return s.leaveOutUncommitted(ctx, in)
}

// walkExport visits an export's shards, and the markers beside them if Databricks wrote any of them.
func (s *Source) walkExport(ctx context.Context, m match, visit func(path string, info blob.Info) error) error {
	for _, shard := range m.export.shards {
		if err := visit(shard.path, shard.info); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(m.export.shards, func(shard match) bool { return transactionInName.MatchString(shard.path) }) {
		return nil
	}
	dir := filepath.Dir(m.path)
	return s.walk(ctx, dir, 0, func(path string, info blob.Info) error {
		if filepath.Dir(path) != dir || !commitMarker.MatchString(filepath.Base(path)) {
			return nil
		}
		return visit(path, info)
	})
}

// compareNatural puts part-2 before part-10.
func compareNatural(a, b string) int {
	const digits = "0123456789"
	x, y := a, b
	for x != "" && y != "" {
		m, n := len(x)-len(strings.TrimLeft(x, digits)), len(y)-len(strings.TrimLeft(y, digits))
		order := cmp.Compare(x[0], y[0])
		if m > 0 && n > 0 {
			p, q := strings.TrimLeft(x[:m], "0"), strings.TrimLeft(y[:n], "0")
			order = cmp.Or(cmp.Compare(len(p), len(q)), cmp.Compare(p, q))
		} else {
			m, n = 1, 1
		}
		if order != 0 {
			return order
		}
		x, y = x[m:], y[n:]
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(a, b))
}
