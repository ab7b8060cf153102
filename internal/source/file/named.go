package file

import (
	"context"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/file/partition"
)

// FindPartition implements source.Source. A path without wildcards has only the partition that is in its name.
func (s *Source) FindPartition(ctx context.Context, name string) (source.Input, error) {
	wanted, err := parseName(name)
	if err != nil {
		return source.Input{}, err
	}
	if !strings.ContainsAny(s.Files.Name(s.spec.File), "*?[") && !s.literalIsFor(wanted) {
		return source.Input{}, source.NoPartitions(s.Files.Name(s.spec.File))
	}
	found, err := s.search(ctx)
	if err != nil {
		return source.Input{}, err
	}
	found.trustFresh()
	if found.isLiteral() {
		if !s.literalIsFor(wanted) {
			return source.Input{}, source.NoPartitions(s.Files.Name(s.spec.File))
		}
		return s.findLiteral(ctx, found.matches[0])
	}
	return s.inputAmong(ctx, found, func(all []candidate) (candidate, error) { return s.readyFor(ctx, all, wanted) })
}

func parseName(name string) (partition.Time, error) {
	wanted, ok := partition.Named(name)
	if !ok {
		return wanted, fault.Config.Errorf("partition %.80q is not a time such as 2026-03-01, 2026-03-01T14 or dt=2026-03-01/hour=14, "+
			"with no zone", name)
	}
	return wanted, nil
}

func (s *Source) literalIsFor(wanted partition.Time) bool {
	own, _, err := partition.Parse(timeNames(s.spec.File, 1), s.calendar.Covers)
	return err == nil && own.Dated() && own.Is(wanted)
}

// readyFor returns the one ready candidate for a time. The candidates are newest first.
func (s *Source) readyFor(ctx context.Context, candidates []candidate, wanted partition.Time) (candidate, error) {
	pattern := s.Files.Name(s.spec.File)
	asCoarse := func(c candidate) bool { return c.time.Unit <= wanted.Unit }
	if len(candidates) > 0 && !slices.ContainsFunc(candidates, asCoarse) {
		return candidate{}, fault.Config.Errorf("%s has shorter partitions than %s; name one of them, as in --partition '%s'",
			pattern, wanted, candidates[0].time)
	}
	missing := fault.NotReady.Errorf("%s: the partition for %s does not exist", pattern, wanted)
	for i, c := range candidates {
		if !c.time.Is(wanted) {
			continue
		}
		ready, err := s.ready(ctx, c.match)
		if err != nil {
			return candidate{}, err
		}
		if ready {
			return c, s.refuseDuplicates(ctx, c, candidates[i+1:])
		}
		missing = s.notReady(c.match)
	}
	return candidate{}, missing
}
