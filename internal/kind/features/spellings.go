package features

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
)

var (
	uuidForm   = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	timeForm   = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d`)
	numberForm = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+|(\.\d+)?[eE]\+?\d+)$`)

	// zones has each zone that has been loaded, so that a read opens no file.
	zones sync.Map
)

// ZoneNamed returns a function that loads a source's zone when it is first needed.
func ZoneNamed(name string) func() *time.Location {
	zone, known := zones.Load(name)
	if !known {
		zone, _ = zones.LoadOrStore(name, sync.OnceValue(func() *time.Location {
			loaded, _ := time.LoadLocation(name) // the config's check refuses one that fails
			return cmp.Or(loaded, time.UTC)
		}))
	}
	return zone.(func() *time.Location)
}

// respell returns a version's key with each part spelled in another way.
func respell(v *catalog.Version, key string, spell func(part string) string) string {
	parts := record.SplitKey(key, max(len(v.Key), 1))
	var changed bool
	for i, part := range parts {
		parts[i] = spell(part)
		changed = changed || parts[i] != part
	}
	if !changed {
		return key
	}
	return record.JoinKey(parts)
}

func timeIn(part string, zone *time.Location) (time.Time, bool) {
	if len(part) <= len(time.DateOnly) || part[4] != '-' || !timeForm.MatchString(part) {
		return time.Time{}, false
	}
	v, err := record.Parse(part, record.Timestamp, zone)
	return v.Time(), err == nil && !v.IsNull()
}

// usualKey spells times and UUIDs as a database source and Debezium do.
func usualKey(v *catalog.Version, key string) string {
	const uuidBytes = 36
	return respell(v, key, func(part string) string {
		if len(part) == uuidBytes && strings.ContainsAny(part, "ABCDEF") && uuidForm.MatchString(part) {
			return strings.ToLower(part)
		}
		if t, ok := timeIn(part, ZoneNamed(v.Realtime.Reading.Zone)()); ok {
			return t.UTC().Format(time.RFC3339Nano)
		}
		return part
	})
}

// otherSpellings returns the keys whose events a read of the key takes too.
func otherSpellings(v *catalog.Version, key string) []string {
	if strings.Count(key, "-") < 2 {
		return nil
	}
	usual := usualKey(v, key)
	others := record.DateSpellings(usual, max(len(v.Key), 1), ZoneNamed(v.Realtime.KeyZone))
	if usual != key {
		others = append(others, usual)
	}
	return others
}

// withOtherSpellings appends those of the keys, and returns for each the index of the key that it spells.
func withOtherSpellings(v *catalog.Version, keys []string) (all []string, owners []int) {
	all = slices.Clip(keys)
	for i, key := range keys {
		for _, other := range otherSpellings(v, key) {
			all, owners = append(all, other), append(owners, i)
		}
	}
	return all, owners
}

// joinSpelling gives a key what was read for another spelling of it, unless the baseline has a row for each.
func joinSpelling(entities []dataset.Entity, changes []Changed, key, other int) {
	if entities[other].Found {
		if entities[key].Found {
			return
		}
		entities[key] = entities[other]
	}
	into, from := &changes[key], changes[other]
	into.Increments = append(into.Increments, from.Increments...)
	into.Latest = append(into.Latest, from.Latest...)
	into.Recent = append(into.Recent, from.Recent...)
	slices.SortStableFunc(into.Latest, func(a, b Timed) int { return a.Time.Compare(b.Time) })
	slices.SortStableFunc(into.Recent, func(a, b Timed) int { return b.Time.Compare(a.Time) })
}

// Lookalikes returns the keys that a version with events may have for the entity of an event's key, and whose reads miss that event.
func Lookalikes(v *catalog.Version, key string) (others []string) {
	if !strings.ContainsAny(key, "-.eE") {
		return nil
	}
	usual := respell(v, usualKey(v, key), plainNumber)
	if usual == key {
		return nil
	}
	candidates := append(otherSpellings(v, usual), usual)
	zone := ZoneNamed(v.Realtime.Reading.Zone)()
	for _, layout := range []string{"2006-01-02 15:04:05.999999999", "2006-01-02T15:04:05.999999999"} {
		candidates = append(candidates, respell(v, usual, func(part string) string {
			if t, ok := timeIn(part, zone); ok {
				return t.In(zone).Format(layout)
			}
			return part
		}))
	}
	for _, other := range candidates {
		if other != key && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	return others
}

// plainNumber drops the zeros that end a fraction, and writes out the exponent of a whole number.
func plainNumber(part string) string {
	if !numberForm.MatchString(part) {
		return part
	}
	if !strings.ContainsAny(part, "eE") {
		return strings.TrimSuffix(strings.TrimRight(part, "0"), ".")
	}
	if f, err := strconv.ParseFloat(part, 64); err == nil && f == math.Trunc(f) && math.Abs(f) < maxExactFloat {
		return strconv.FormatInt(int64(f), 10)
	}
	return part
}
