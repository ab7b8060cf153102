package config

import (
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// The settings here divide serving's time and memory, and bound its load.

// rounding forgives shares that add up to 100% in decimal, and to a little more as floats.
const rounding = 1e-9

// positive reads a number or a share that is above zero.
func (v value) positive() (any, bool) {
	x, ok := formats[v.desc.Type](v)
	if ok && reflect.ValueOf(x).Float() <= 0 {
		v.fail("must be above 0")
		return nil, false
	}
	return x, ok
}

func percent(fraction float64) string {
	return strconv.FormatFloat(fraction*100, 'g', 6, 64) + "%"
}

func (s *servingDraft) readStages(v value) {
	stages := &s.Stages
	sound := v.into(stages)
	if sum := stages.User + stages.Recall + stages.Filter + stages.Rank; sound && sum > 1+rounding {
		v.fail("user %s, recall %s, filter %s and rank %s add up to %s of the deadline: keep them within 100%%",
			percent(stages.User), percent(stages.Recall), percent(stages.Filter), percent(stages.Rank), percent(sum))
	}
}

func (s *servingDraft) readCache(v value) {
	c := &s.Cache
	if v.n.shape == scalar {
		switch off, ok := v.off(); {
		case off:
			c.Bytes = 0
		case ok:
			v.fail("expected false, or a mapping such as {memory: 256MiB, ttl: 10m}, found %s", v.shown())
		}
		return
	}
	v.into(c)
}

var (
	byteSize  = regexp.MustCompile(`^(\d+\.?\d*) *([a-z]*?)b?$`)
	byteUnits = map[string]float64{"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40}
)

// bytes reads a size such as 256MiB or 1.5GB. Only zero needs no unit.
func (v value) bytes(text string) int64 {
	if text == "0" {
		return 0
	}
	parts := byteSize.FindStringSubmatch(strings.ToLower(text))
	if parts == nil || byteUnits[parts[2]] == 0 {
		v.fail("expected a size such as 256MiB or 2GB, found %s", v.shown())
		return 0
	}
	n, err := strconv.ParseFloat(parts[1], 64)
	if n *= byteUnits[parts[2]]; err != nil || n >= math.MaxInt64 {
		v.fail("%s is too large", v.shown())
	}
	return int64(n)
}
