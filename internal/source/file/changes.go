package file

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/file/blob"
)

// clockSlack allows for a file server whose clock is behind the worker's.
const clockSlack = time.Minute

// changesHead chooses the change folders to read. They are always consecutive, so
// that the changes of a late folder are followed by all that came after them.
func (s *Source) changesHead(ctx context.Context, req source.HeadRequest) (source.Head, error) {
	all, err := s.changeFolders(ctx, req)
	if err != nil {
		return source.Head{}, err
	}
	head := source.Head{Name: s.files.Name(s.spec.File), Bounded: true}
	var readable []candidate
	if readable, head.Blocked, err = s.untilUnready(ctx, all); err != nil {
		return source.Head{}, err
	}
	first, err := s.firstToRead(ctx, readable, req)
	if err != nil {
		return source.Head{}, err
	}
	var chosen folders
	// The last one sets the bounds even if it is not read again.
	for i := max(0, min(first, len(readable)-1)); i < len(readable); i++ {
		if err := s.refuseTwins(ctx, readable[i], readable[i+1:]); err != nil {
			return source.Head{}, err
		}
		in, err := s.input(ctx, readable[i])
		if err != nil {
			return source.Head{}, err
		}
		head.Upper, head.Covers, head.ReadyAt = source.TimeMark(in.Partition), in.Covers, in.ReadyAt
		if i >= first {
			chosen.add(in)
		}
	}
	head.Detail, err = pack(chosen)
	return head, err
}

// changeFolders returns the partitions that are not dated after now, oldest first.
func (s *Source) changeFolders(ctx context.Context, req source.HeadRequest) ([]candidate, error) {
	matches, err := s.matches(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(matches[0].wild, true) {
		return nil, fault.Config.Errorf("%s: `mode: incremental` needs a wildcard that matches the partitions, as in lake/changes/dt=*", s.files.Name(s.spec.File))
	}
	all, err := s.partitions(ctx, matches)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(c candidate) bool { return !req.Now.IsZero() && s.calendar.Start(c.time).After(req.Now) })
	if !req.Due.IsZero() {
		if _, err := s.newestReady(ctx, all, req.Due); err != nil {
			return nil, err
		}
	}
	slices.Reverse(all)
	return all, nil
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
		case i > end:
			return all[:end], fmt.Sprintf("%s is ready but waits behind %s, which has no %s; let upstream finish that folder, or remove it if it holds no changes",
				s.files.Name(c.path), s.files.Name(all[end].path), s.spec.Marker), nil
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
	last := later(m.info.Changed, m.moved)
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

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
