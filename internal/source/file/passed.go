package file

import (
	"context"
	"fmt"
	"slices"

	"feeder/internal/source"
	"feeder/internal/source/file/partition"
)

// inputAmong describes the partition that choose picks, and warns of the newer ones that are not ready.
func (s *Source) inputAmong(ctx context.Context, found globbed, choose func([]candidate) (candidate, error)) (source.Input, error) {
	candidates, err := s.partitions(ctx, found.matches)
	if err != nil {
		return source.Input{}, err
	}
	chosen, err := choose(candidates)
	if err != nil {
		return source.Input{}, err
	}
	in, err := s.input(ctx, chosen)
	if err != nil {
		return in, err
	}
	in.Warnings, err = s.passedOver(ctx, chosen.time, candidates, found.deadEnds)
	return in, err
}

// passedOver returns a warning for each reason why partitions after the one taken are not ready.
func (s *Source) passedOver(ctx context.Context, taken partition.Time, candidates []candidate, deadEnds []match) ([]string, error) {
	var unmarked []match
	var unfilled, warnings []string
	for _, c := range candidates {
		if !c.time.Wall.After(taken.Wall) {
			continue
		}
		ready, err := s.ready(ctx, c.match)
		if err != nil {
			return nil, err
		}
		if !ready {
			unmarked = append(unmarked, c.match)
		}
	}
	for _, m := range deadEnds {
		t, _, err := partition.Parse(timeNames(m.path, m.depth()), s.calendar.Covers)
		if err == nil && t.Wall.After(taken.Wall) {
			unfilled = append(unfilled, s.Files.Name(m.path))
		}
	}
	const warning = "passed over newer input that is not ready: "
	if len(unmarked) > 0 {
		warnings = append(warnings, warning+s.whyUnready(unmarked))
	}
	if len(unfilled) > 0 {
		slices.Reverse(unfilled)
		warnings = append(warnings, fmt.Sprintf(warning+"nothing in %s matches %s", firstFew(unfilled), s.Files.Name(s.spec.File)))
	}
	return warnings, nil
}
