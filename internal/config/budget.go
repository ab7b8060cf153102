package config

import (
	"time"

	"feeder/internal/spec"
)

func (d *draft) readBudget(v value) {
	steps := keys{}
	for _, step := range d.spec.Kind.Steps() {
		steps[string(step)] = func(v value) {
			if d.spec.Budget == nil {
				d.spec.Budget = map[spec.Step]spec.Budget{}
			}
			d.spec.Budget[step] = v.budget()
		}
	}
	o := owners{}
	for _, kind := range kindNames {
		for _, step := range kind.Steps() {
			o[string(step)] = append(o[string(step)], kind)
		}
	}
	v.fieldsBut(steps, d.refuse(o))
}

func (v value) budget() spec.Budget {
	var b spec.Budget
	positive := lasting(time.Millisecond)
	f := v.fields(keys{
		"attempt":     set(&b.Attempt, positive),
		"stall":       set(&b.Stall, lasting(time.Second)),
		"total":       set(&b.Total, positive),
		"attempts":    set(&b.Attempts, atLeast[int32](1)),
		"backoff":     set(&b.Backoff, positive),
		"max_backoff": set(&b.MaxBackoff, positive),
	})
	if b.Total != 0 && b.Attempt > b.Total {
		f["attempt"].fail("%s is longer than total, %s, which bounds all attempts together", f["attempt"].shown(), f["total"].shown())
	}
	if b.MaxBackoff != 0 && b.Backoff > b.MaxBackoff {
		f["backoff"].fail("%s is longer than max_backoff, %s", f["backoff"].shown(), f["max_backoff"].shown())
	}
	return b
}
