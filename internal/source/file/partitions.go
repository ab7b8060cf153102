package file

import (
	"context"
	"slices"
	"time"

	"feeder/internal/fault"
	"feeder/internal/source"
)

// Partitions returns every ready partition that starts or ends after since, oldest first.
// One that is missing or not ready holds up no other.
func (s *Source) Partitions(ctx context.Context, since time.Time) ([]source.Input, error) {
	found, err := s.glob(ctx)
	if err != nil || len(found.matches) == 0 {
		return nil, err
	}
	if found.isLiteral() {
		return nil, fault.Config.Errorf("%s needs a wildcard that matches the partitions, as in lake/events/t=*", s.Files.Name(s.spec.File))
	}
	all, err := s.partitions(ctx, found.matches)
	if err != nil {
		return nil, err
	}
	var inputs []source.Input
	// The newest that starts before since may reach past it.
	for i, c := range all {
		if i > 0 && s.calendar.Start(all[i-1].time).Before(since) {
			break
		}
		ready, err := s.ready(ctx, c.match)
		if err == nil && ready {
			err = s.refuseDuplicates(ctx, c, all[i+1:])
		}
		if err != nil {
			return nil, err
		} else if !ready {
			continue
		}
		in, err := s.input(ctx, c)
		if fault.KindOf(err) == fault.NotReady {
			continue
		} else if err != nil {
			return nil, err
		}
		inputs = append(inputs, in)
	}
	slices.Reverse(inputs)
	return inputs, nil
}
