package file

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"feeder/internal/source/file/partition"
	"feeder/internal/spec"
)

const (
	// quietFor is how long shards that no marker vouches for must be left alone before a run takes them unasked.
	quietFor = time.Minute
	// maxPause is the longest time between two shards of one export.
	maxPause = time.Hour
)

var (
	// plainShard has a number that nothing else looks like: BigQuery's twelve digits, or Beam's 00001-of-00008.
	plainShard = regexp.MustCompile(`^(|.*\D)(0000\d{8}|\d+-of-\d+)(|\.\D.*)$`)
	// otherShard is what follows the text before a pattern's wildcard, as in 7.csv or 0001_part_00.gz.
	otherShard = regexp.MustCompile(`^([-_.]?)(\d[^.]*)(.*)$`)
	// shardNumber has the number, the total if one is stated, and whatever else tells shards apart.
	shardNumber = regexp.MustCompile(`^(\d+)(?:-of-(\d+))?([^.]*)$`)
)

// An export is the numbered shards that one job wrote side by side. Its path has a * in place of the number.
type export struct {
	shards []match
	// lack says why it is not ready. It completes a phrase that starts with its name.
	lack string
	// fresh says that all it lacks is time, in which more shards could come.
	fresh bool
}

// exportName returns the name of the export to which a file that segment matches would belong, or "".
func (s *Source) exportName(segment, file string) string {
	name := ""
	head, _, _ := strings.Cut(segment, "*")
	rest, follows := strings.CutPrefix(file, head)
	if m := plainShard.FindStringSubmatch(file); m != nil {
		name = m[1] + "*" + m[3]
	} else if m := otherShard.FindStringSubmatch(rest); m != nil && follows && head != "" && !s.dated(file) {
		name = head + m[1] + "*" + m[3]
	}
	// A pattern such as users-00*.csv asks for only some of the shards.
	if whole, _ := filepath.Match(segment, name); !whole || strings.ContainsAny(segment, "?[=") {
		return ""
	}
	return name
}

func (s *Source) dated(name string) bool {
	covers := s.calendar.Covers
	covers.Partition = ""
	t, _, _ := partition.Parse([]string{name}, covers)
	return t.Dated()
}

// numberIn returns the groups of shardNumber for a file of the named export, or nil for any other.
func numberIn(exportName, file string) []string {
	star := strings.LastIndex(exportName, "*")
	if star < 0 {
		return nil
	}
	rest, starts := strings.CutPrefix(file, exportName[:star])
	number, ends := strings.CutSuffix(rest, exportName[star+1:])
	if !starts || !ends {
		return nil
	}
	return shardNumber.FindStringSubmatch(number)
}

// joinShards puts one match in place of the shards of each export, among what segment matches in one folder.
func (s *Source) joinShards(ctx context.Context, segment string, matches []match) ([]match, error) {
	var joined []match
	exports := map[string][]match{}
	for _, m := range matches {
		if name := s.exportName(segment, filepath.Base(m.path)); name != "" && m.info.Regular && m.wild[len(m.wild)-1] {
			exports[name] = append(exports[name], m)
		} else {
			joined = append(joined, m)
		}
	}
	alone := len(joined)+len(exports) == 1
	for _, name := range slices.Sorted(maps.Keys(exports)) {
		shards := exports[name]
		if !slices.ContainsFunc(shards, func(m match) bool { return looksCounted(name, m) }) {
			joined = append(joined, shards...)
			continue
		}
		m := exportMatch(name, shards)
		// The wildcard still chooses something if it spans a date, or if it matches more than these shards.
		m.wild = slices.Clone(m.wild)
		m.wild[len(m.wild)-1] = !alone || s.dated(name) && !s.dated(segment)
		if err := s.judge(ctx, m); err != nil {
			return nil, err
		}
		joined = append(joined, m)
	}
	return joined, nil
}

// looksCounted tells a shard's number from a year, a version or an epoch time.
func looksCounted(exportName string, m match) bool {
	number := numberIn(exportName, filepath.Base(m.path))
	return strings.HasPrefix(number[1]+"0", "00") || number[2] != ""
}

func exportMatch(name string, shards []match) match {
	slices.SortFunc(shards, func(a, b match) int { return compareNatural(a.path, b.path) })
	m := shards[0]
	m.path, m.export = filepath.Join(filepath.Dir(m.path), name), &export{shards: shards}
	for _, shard := range shards {
		m.info.Modified = later(m.info.Modified, shard.info.Modified)
		m.info.Changed = later(m.info.Changed, shard.info.Changed)
	}
	return m
}

// relistExport finds again the export that has the given path, if there is one.
func (s *Source) relistExport(ctx context.Context, path string) (_ match, found bool, _ error) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if !strings.Contains(name, "*") {
		return match{}, false, nil
	}
	listed, err := s.list(ctx, dir)
	if err != nil {
		return match{}, false, err
	}
	var shards []match
	for _, file := range listed.names() {
		if numberIn(name, file) == nil {
			continue
		}
		shard := match{path: filepath.Join(dir, file)}
		if shard.info, found, err = s.statIn(ctx, listed, shard.path); err != nil {
			return match{}, false, err
		} else if found {
			shards = append(shards, shard)
		}
	}
	if len(shards) == 0 {
		return match{}, false, nil
	}
	return exportMatch(name, shards), true, nil
}

// judge says what an export lacks. Its writer may leave no marker, so the shards' numbers and times count too.
func (s *Source) judge(ctx context.Context, m match) error {
	e, marked := m.export, false
	if s.spec.Marker != "" {
		marker, found, err := s.stat(ctx, filepath.Join(filepath.Dir(m.path), s.spec.Marker))
		if err != nil {
			return err
		}
		if marked = found; marked && marker.Modified.Add(clockSlack).Before(m.info.Modified) {
			e.lack = "has shards that are newer than the " + s.spec.Marker + " beside them; write that last, or set `marker: none`"
			return nil
		}
	}
	count := countShards(filepath.Base(m.path), e.shards)
	ownMarker := s.spec.Marker != spec.Default("").Source.Marker
	older, newer := longPause(e.shards)
	switch {
	case count.flaw != "":
		e.lack = count.flaw
	case s.spec.Marker != "" && !marked && (ownMarker || !count.telling):
		e.lack = fmt.Sprintf("has no %s beside it (%s)", s.spec.Marker, markerHint)
	case older != "":
		e.lack = fmt.Sprintf("mixes two exports, as %s is over an hour older than %s; let upstream finish, or remove the older shards",
			older, newer)
	case !marked && !count.total && time.Since(m.info.Modified).Abs() < quietFor:
		e.lack, e.fresh = "has a shard that is less than a minute old, so more may come", true
	}
	return nil
}

// shardCount is what the numbers of an export's shards say.
type shardCount struct {
	// flaw names a shard that is missing, or is one too many.
	flaw string
	// telling says that a missing shard would show, unless it were the last. With a total, that one would too.
	telling, total bool
}

func countShards(name string, shards []match) shardCount {
	first := numberIn(name, filepath.Base(shards[0].path))
	const bigQueryDigits = 12
	start := 0
	if strings.TrimLeft(first[1], "0") == "1" && len(first[1]) != bigQueryDigits {
		start = 1
	}
	if slices.ContainsFunc(shards, func(m match) bool { return numberIn(name, filepath.Base(m.path))[3] != "" }) {
		return shardCount{}
	}
	for i, shard := range shards {
		number := numberIn(name, filepath.Base(shard.path))
		switch n, _ := strconv.Atoi(number[1]); {
		case number[2] != first[2] || n < start+i:
			return shardCount{flaw: fmt.Sprintf("mixes two exports, as %s does not follow %s; remove the older shards",
				filepath.Base(shard.path), filepath.Base(shards[i-1].path))}
		case n > start+i:
			return shardCount{flaw: fmt.Sprintf("lacks shard %0*d", len(first[1]), start+i)}
		}
	}
	if total, _ := strconv.Atoi(first[2]); len(shards) < total {
		return shardCount{flaw: fmt.Sprintf("has %d of its %d shards", len(shards), total)}
	}
	// Hadoop and its heirs name their files part-, and mark the end.
	total := first[2] != ""
	return shardCount{total: total, telling: total || len(first[1]) == bigQueryDigits || start == 0 && !strings.HasPrefix(name, "part-")}
}

// longPause returns the names of two shards between which none was written for longer than maxPause.
func longPause(shards []match) (older, newer string) {
	byAge := slices.SortedFunc(slices.Values(shards), func(a, b match) int { return a.info.Modified.Compare(b.info.Modified) })
	for i, shard := range byAge[1:] {
		if shard.info.Modified.Sub(byAge[i].info.Modified) > maxPause {
			return filepath.Base(byAge[i].path), filepath.Base(shard.path)
		}
	}
	return "", ""
}

// trustFresh is for a run that someone has started, who thereby says that the export has ended.
func (g globbed) trustFresh() {
	for _, m := range g.matches {
		if m.export != nil && m.export.fresh {
			m.export.lack = ""
		}
	}
}
