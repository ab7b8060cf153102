package source

import (
	"time"

	"feeder/internal/fault"
)

// futureSlack allows for any time zone, and for a partition named after the day that it is meant for.
const futureSlack = 48 * time.Hour

// RefuseFuture stops an input that would make every later one look older, and the data look fresh for good.
func (in Input) RefuseFuture(now time.Time) error {
	const stated = "%s: the manifest's %s, %s, is in the future; correct the manifest"
	limit := now.Add(futureSlack)
	switch {
	case in.Partition.After(limit):
		return fault.Refused.Errorf("%s is dated in the future, and hides every real partition; remove it", in.Name)
	case in.Manifest.CoversUntil.After(limit):
		return fault.Refused.Errorf(stated, in.Name, "covers_until", in.Manifest.CoversUntil.Format(time.RFC3339))
	case in.Manifest.ArrivedUntil.After(limit):
		return fault.Refused.Errorf(stated, in.Name, "arrived_until", in.Manifest.ArrivedUntil.Format(time.RFC3339))
	}
	return nil
}

// NoPartitions is the error for asking a source that has no partitions for one.
func NoPartitions(name string) error {
	return fault.Config.Errorf("%s has no partitions to choose from; "+
		"leave out --partition, which needs a source such as `file: lake/users/dt=*`", name)
}
