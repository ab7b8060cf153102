package config

import "feeder/internal/spec"

func (d *draft) readBudget(v value) {
	steps := readers{}
	for _, step := range d.spec.Kind.Steps() {
		steps[string(step)] = func(v value) {
			if d.spec.Budget == nil {
				d.spec.Budget = map[spec.Step]spec.Budget{}
			}
			d.spec.Budget[step] = v.budget()
		}
	}
	v.fields(nil, steps)
}

func (v value) budget() spec.Budget {
	var b spec.Budget
	f := v.fields(&b, nil)
	if b.Total != 0 && b.Attempt > b.Total {
		f["attempt"].fail("%s is longer than total, %s, which bounds all attempts together", f["attempt"].shown(), f["total"].shown())
	}
	if b.MaxBackoff != 0 && b.Backoff > b.MaxBackoff {
		f["backoff"].fail("%s is longer than max_backoff, %s", f["backoff"].shown(), f["max_backoff"].shown())
	}
	return b
}
