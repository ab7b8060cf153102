package workflows

import (
	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/source"
)

func (in RunInput) choice() step.Choice {
	return step.Choice{Partition: in.Partition, AllowOlder: in.AllowOlder}
}

// mustHave refuses to take a partition from a source that has none.
func (r *run) mustHave(partition string) error {
	if partition == "" || r.Pipeline.Source.Can().Partitions {
		return nil
	}
	return failure(fault.Config, source.NoPartitions("the source").Error())
}
