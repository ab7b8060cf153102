package file

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/file/partition"
	"feeder/internal/source/format"
)

// candidate is a file or directory that could be the input.
type candidate struct {
	match
	time partition.Time
}

// Find implements source.Source. A path without wildcards has no partition to wait for, so due does not apply to it.
func (s *Source) Find(ctx context.Context, due time.Time) (source.Input, error) {
	found, err := s.search(ctx)
	if err != nil {
		return source.Input{}, err
	}
	if due.IsZero() {
		found.trustFresh()
	}
	if found.isLiteral() {
		return s.findLiteral(ctx, found.matches[0])
	}
	return s.inputAmong(ctx, found, func(all []candidate) (candidate, error) { return s.newestReady(ctx, all, due) })
}

// search returns at least one match, or an error.
func (s *Source) search(ctx context.Context) (globbed, error) {
	found, err := s.glob(ctx)
	if err != nil || len(found.matches) > 0 {
		return found, err
	}
	name := s.Files.Name(s.spec.File)
	if strings.ContainsAny(name, "*?[") {
		return found, fault.NotReady.Errorf("nothing matches %s", name)
	}
	return found, fault.NotReady.Errorf("%s does not exist", name)
}

func (s *Source) findLiteral(ctx context.Context, m match) (source.Input, error) {
	c := candidate{match: m}
	var err error
	c.time, _, err = partition.Parse(timeNames(m.path, 1), s.calendar.Covers)
	key := s.calendar.Covers.Partition
	ready, readyErr := s.ready(ctx, m)
	if readyErr != nil {
		return source.Input{}, readyErr
	}
	if m.info.Dir {
		if err := s.refuseManyDays(ctx, c); err != nil {
			return source.Input{}, err
		}
	}
	switch {
	case key != "" && (err != nil || !c.time.Dated()):
		return source.Input{}, fault.Config.Errorf("%s has no date in a name such as %s=2026-03-01, which `covers:` asks for",
			s.Files.Name(m.path), key)
	case !ready:
		return source.Input{}, s.notReady(m)
	}
	return s.input(ctx, c)
}

// timeNames returns the last n names of a path and those before them that belong to
// a partition's path. A date further up, such as that of a backup, says nothing of the data.
func timeNames(path string, n int) []string {
	names := strings.Split(path, separator)
	start := len(names) - n
	for start > 0 && (strings.Contains(names[start-1], "=") || isNumber(names[start-1]) && isNumber(names[start])) {
		start--
	}
	return names[start:]
}

func isNumber(name string) bool { return name != "" && strings.Trim(name, "0123456789") == "" }

// partitions dates the matches and returns them newest first.
func (s *Source) partitions(ctx context.Context, matches []match) ([]candidate, error) {
	var candidates []candidate
	var undated error
	for _, m := range matches {
		wild := m.wild[len(m.wild)-m.depth():]
		names := timeNames(m.path, len(wild))
		t, used, err := partition.Parse(names, s.calendar.Covers)
		if err != nil {
			return nil, fault.Config.Errorf("%s: %w", s.Files.Name(m.path), err)
		}
		// A wildcard that does not choose a time chooses among the pieces of one input.
		dated := t.Dated()
		for i, isWild := range wild {
			dated = dated && (!isWild || used[len(names)-len(wild)+i])
		}
		if dated {
			candidates = append(candidates, candidate{m, t})
			continue
		}
		undated = s.undated(m)
		if ready, err := s.ready(ctx, m); err != nil {
			return nil, err
		} else if ready && !strings.Contains(m.path, format.HiveDefault) {
			return nil, undated
		}
	}
	if len(candidates) == 0 {
		return nil, undated
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return b.time.Wall.Compare(a.time.Wall) })
	return candidates, nil
}

func (s *Source) undated(m match) error {
	example := "dt=2026-03-01"
	if key := s.calendar.Covers.Partition; key != "" {
		example = key + "=2026-03-01"
	}
	return fault.Config.Errorf("%s matches %s, which is not named by a date. A wildcard picks the newest of names such as %s, "+
		"or takes shards that are numbered from 0 and differ in nothing else; "+
		"to read other parts as one input, name their directory in `file:`",
		s.Files.Name(s.spec.File), s.Files.Name(m.path), example)
}

func (s *Source) newestReady(ctx context.Context, candidates []candidate, due time.Time) (candidate, error) {
	var unready []match
	for i, c := range candidates {
		ready, err := s.ready(ctx, c.match)
		if err != nil {
			return candidate{}, err
		}
		if !ready {
			unready = append(unready, c.match)
			continue
		}
		if !due.IsZero() {
			if expected := s.calendar.Expected(c.time, due); expected.Wall.After(c.time.Wall) {
				return candidate{}, fault.NotReady.Errorf("%s: the partition for %s is not ready; the newest ready one is %s%s",
					s.Files.Name(s.spec.File), expected, s.Files.Name(c.path), s.listUnready(unready))
			}
		}
		return c, s.refuseDuplicates(ctx, c, candidates[i+1:])
	}
	return candidate{}, fault.NotReady.Errorf("%s: no partition is ready%s", s.Files.Name(s.spec.File), s.listUnready(unready))
}

func (s *Source) refuseDuplicates(ctx context.Context, c candidate, older []candidate) error {
	for _, other := range older {
		if !other.time.Wall.Equal(c.time.Wall) {
			break
		}
		if ready, err := s.ready(ctx, other.match); err != nil {
			return err
		} else if ready {
			return fault.Config.Errorf("%s and %s are both for %s. If they are parts of one input, name their directory in `file:`; "+
				"if their names hold a time of day, set `covers: {period: 1h}` or the like",
				s.Files.Name(c.path), s.Files.Name(other.path), c.time)
		}
	}
	return nil
}

func (s *Source) ready(ctx context.Context, m match) (bool, error) {
	if m.export != nil {
		return m.export.lack == "", nil
	}
	if !m.info.Dir || s.spec.Marker == "" {
		return true, nil
	}
	_, found, err := s.stat(ctx, filepath.Join(m.path, s.spec.Marker))
	return found, err
}

const markerHint = "if upstream writes another marker or none, set `marker:`"

func (s *Source) notReady(m match) error {
	if m.export != nil {
		return fault.NotReady.Errorf("%s is not ready: it %s", s.Files.Name(m.path), m.export.lack)
	}
	return fault.NotReady.Errorf("%s is not ready: it has no %s (%s)", s.Files.Name(m.path), s.spec.Marker, markerHint)
}

func (s *Source) listUnready(unready []match) string {
	switch {
	case len(unready) == 0:
		return ""
	case unready[0].export != nil:
		return "; " + s.whyUnready(unready)
	}
	return fmt.Sprintf("; %s (%s)", s.whyUnready(unready), markerHint)
}

// whyUnready names the folders that have no marker, or says what the first export lacks.
func (s *Source) whyUnready(unready []match) string {
	var names []string
	for _, m := range unready {
		if m.export != nil {
			return s.Files.Name(m.path) + " " + m.export.lack
		}
		names = append(names, s.Files.Name(m.path))
	}
	return fmt.Sprintf("there is no %s in %s", s.spec.Marker, firstFew(names))
}

func firstFew(names []string) string {
	const maxListed = 3
	list := strings.Join(names[:min(len(names), maxListed)], ", ")
	if len(names) > maxListed {
		list += fmt.Sprintf(" and %d more", len(names)-maxListed)
	}
	return list
}
