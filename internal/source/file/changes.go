package file

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/shards"
)

// clockSlack allows for a file server whose clock is behind the worker's.
const clockSlack = time.Minute

// changesHead chooses the change folders to read. They are always consecutive, so
// that the changes of a late folder are followed by all that came after them.
func (s *Source) changesHead(ctx context.Context, req source.HeadRequest) (source.Head, error) {
	all, deadEnds, err := s.changeFolders(ctx, req)
	if err != nil {
		return source.Head{}, err
	}
	head := source.Head{Name: s.Files.Name(s.spec.File), Bounded: true}
	var readable []candidate
	if req.Partition == "" {
		readable, head.Blocked, err = s.untilUnready(ctx, all)
	} else {
		readable, err = s.untilNamed(ctx, all, &req)
	}
	if err != nil {
		return source.Head{}, err
	}
	if head.Blocked == "" {
		var last candidate
		if len(readable) > 0 {
			last = readable[len(readable)-1]
		}
		if head.Warnings, err = s.passedOver(ctx, last.time, all, deadEnds); err != nil {
			return source.Head{}, err
		}
	}
	return s.chooseFolders(ctx, head, readable, req)
}

// chooseFolders completes head with those of the readable folders that a scan is to read.
func (s *Source) chooseFolders(ctx context.Context, head source.Head, readable []candidate, req source.HeadRequest) (source.Head, error) {
	first, err := s.firstToRead(ctx, readable, req)
	if err != nil {
		return source.Head{}, err
	}
	var chosen folders
	// The last one sets the bounds even if it is not read again.
	for i := max(0, min(first, len(readable)-1)); i < len(readable); i++ {
		if err := s.refuseDuplicates(ctx, readable[i], readable[i+1:]); err != nil {
			return source.Head{}, err
		}
		in, err := s.input(ctx, readable[i])
		if err != nil {
			return source.Head{}, err
		}
		if i == len(readable)-1 {
			if err := refuseFuture(in, req); err != nil {
				return source.Head{}, err
			}
		}
		head.Upper, head.Covers, head.ReadyAt = source.TimeMark(in.Partition), in.Covers, in.ReadyAt
		if i >= first {
			chosen.add(in)
		}
	}
	head.Detail, err = shards.Pack(chosen)
	return head, err
}

// changeFolders returns the partitions that are not dated after now, oldest first.
func (s *Source) changeFolders(ctx context.Context, req source.HeadRequest) (all []candidate, deadEnds []match, _ error) {
	found, err := s.search(ctx)
	if err != nil {
		return nil, nil, err
	}
	if req.Due.IsZero() {
		found.trustFresh()
	}
	if found.isLiteral() {
		return nil, nil, fault.Config.Errorf("%s: `mode: incremental` needs a wildcard that matches the partitions, as in lake/changes/dt=*",
			s.Files.Name(s.spec.File))
	}
	all, err = s.partitions(ctx, found.matches)
	if err != nil {
		return nil, nil, err
	}
	all = slices.DeleteFunc(all, func(c candidate) bool { return !req.Now.IsZero() && s.calendar.Start(c.time).After(req.Now) })
	if !req.Due.IsZero() {
		if _, err := s.newestReady(ctx, all, req.Due); err != nil {
			return nil, nil, err
		}
	}
	slices.Reverse(all)
	return all, found.deadEnds, nil
}

// untilNamed returns the folders up to the one that req names, and widens its window to take that one in.
// It goes on as far as the cursor, so that an old folder is followed by the changes that have replaced its own.
func (s *Source) untilNamed(ctx context.Context, all []candidate, req *source.HeadRequest) ([]candidate, error) {
	wanted, err := parseName(req.Partition)
	if err != nil {
		return nil, err
	}
	newestFirst := slices.Clone(all)
	slices.Reverse(newestFirst)
	named, err := s.readyFor(ctx, newestFirst, wanted)
	if err != nil {
		return nil, err
	}
	start := source.TimeMark(s.calendar.Start(named.time))
	if start.Before(req.Lower) {
		req.Lower = start
	}
	end := start.Later(req.Cursor)
	needed := slices.DeleteFunc(slices.Clone(all), func(c candidate) bool { return end.Before(source.TimeMark(s.calendar.Start(c.time))) })
	readable, blocked, err := s.untilUnready(ctx, needed)
	switch {
	case err != nil:
		return nil, err
	case blocked != "":
		return nil, fault.NotReady.Errorf("%s", blocked)
	}
	return readable, nil
}

// untilUnready returns the folders before the first that is not ready, and says so if a ready one waits behind it.
func (s *Source) untilUnready(ctx context.Context, all []candidate) (readable []candidate, blocked string, err error) {
	end := len(all)
	for i, c := range all {
		switch ready, err := s.ready(ctx, c.match); {
		case err != nil:
			return nil, "", err
		case !ready:
			end = min(end, i)
		case i > end && all[end].export != nil:
			return all[:end], fmt.Sprintf("%s is ready but waits, as %s", s.Files.Name(c.path), s.whyUnready([]match{all[end].match})), nil
		case i > end:
			return all[:end], fmt.Sprintf("%s is ready but waits behind %s, which has no %s; "+
				"let upstream finish that folder, or remove it if it holds no changes",
				s.Files.Name(c.path), s.Files.Name(all[end].path), s.spec.Marker), nil
		}
	}
	return all[:end], "", nil
}

// firstToRead returns the index of the first folder that is in the window or has changed since the last scan.
func (s *Source) firstToRead(ctx context.Context, readable []candidate, req source.HeadRequest) (int, error) {
	lower, bounded := req.Lower.Time()
	for i, c := range readable {
		if !bounded || !s.calendar.Start(c.time).Before(lower) {
			return i, nil
		}
		if req.Since.IsZero() {
			continue
		}
		changed, err := s.lastChange(ctx, c.match)
		if err != nil || changed.After(req.Since.Add(-clockSlack)) {
			return i, err
		}
	}
	return len(readable), nil
}

// lastChange counts folders too: renaming one into place, or removing a part, changes no file.
func (s *Source) lastChange(ctx context.Context, m match) (time.Time, error) {
	last := later(later(m.info.Changed, m.moved), s.linked(m.path))
	if !m.info.Dir {
		return last, nil
	}
	if s.spec.Marker != "" {
		marker, _, err := s.stat(ctx, filepath.Join(m.path, s.spec.Marker))
		if err != nil {
			return time.Time{}, err
		}
		last = later(last, marker.Changed)
	}
	err := s.walk(ctx, m.path, 0, func(_ string, info blob.Info) error {
		last = later(last, info.Changed)
		return nil
	})
	return last, err
}

// linked returns when path was made a symbolic link, or zero if it is none.
func (s *Source) linked(path string) time.Time {
	if s.Files.Scheme != "" {
		return time.Time{}
	}
	return blob.Local{}.Linked(path)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
