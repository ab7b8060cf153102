package config

import (
	"strconv"

	"feeder/internal/spec"
)

func (d *draft) readValidate(v value) {
	limits := &d.spec.Validate
	f := v.fields(limits, nil)
	limits.InvalidRowsSet = d.isTags() && f.has("invalid_rows")
	for _, column := range limits.AllowConstant {
		d.mentions = append(d.mentions, mention{column, f["allow_constant"]})
	}
}

// recall reads a share, or the fraction that recall is usually given as. Nobody means 0.95% by 0.95.
func (v value) recall(text string) spec.Share {
	if fraction, err := strconv.ParseFloat(text, 64); err == nil && isDecimal(text) && fraction <= 1 {
		return spec.Share(fraction)
	}
	return v.share(text)
}

func (v value) bounds() (spec.Range, bool) {
	var r spec.Range
	sound := v.r.sound(func() { v.fields(&r, nil) })
	switch {
	case !sound || v.n.shape == broken:
	case r.Min == nil && r.Max == nil:
		v.fail("set min, max or both")
	case r.Min != nil && r.Max != nil && *r.Min > *r.Max:
		v.fail("min is above max")
	default:
		return r, true
	}
	return r, false
}

func (v value) drift() (float64, bool) {
	limit, ok := v.number()
	if ok && limit <= 0 {
		v.fail("must be above 0; 0.2 is a usual limit for the population stability index")
		return 0, false
	}
	return limit, ok
}
