package file

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/source"
)

// shardOfTotal has a shard's number and how many there are, as Beam, TensorFlow and Hugging Face write them.
var shardOfTotal = regexp.MustCompile(`(\d+)-of-(\d+)`)

// A series is the parts in one folder that state one total.
type series struct{ dir, total string }

// refuseMissingShards holds an input's parts to the totals in their names, whatever a marker says.
func (s *Source) refuseMissingShards(in source.Input) error {
	var order []series
	byNumber := map[series]map[string][]string{}
	for _, part := range in.Parts {
		m := shardOfTotal.FindStringSubmatch(filepath.Base(part.Path))
		// Without padding it may be prose, as in top-10-of-50.
		if m == nil || !strings.HasPrefix(m[2], "0") {
			continue
		}
		key := series{filepath.Dir(part.Path), m[2]}
		if byNumber[key] == nil {
			order, byNumber[key] = append(order, key), map[string][]string{}
		}
		byNumber[key][m[1]] = append(byNumber[key][m[1]], part.Path)
	}
	for _, key := range order {
		total, _ := strconv.Atoi(key.total)
		if have, example := leastComplete(byNumber[key]); have < total {
			return fault.NotReady.Errorf("%s is not ready: the export of %s has %d of its %d shards; let upstream finish, or copy the rest",
				in.Name, s.Files.Name(example), have, total)
		}
	}
	return nil
}

// leastComplete counts the numbers that every export in a series has. Names cannot tell exports apart, as each shard's may have a hash.
func leastComplete(byNumber map[string][]string) (have int, example string) {
	exports := 0
	for _, paths := range byNumber {
		exports = max(exports, len(paths))
	}
	for _, paths := range byNumber {
		if len(paths) == exports {
			have, example = have+1, max(example, paths[exports-1])
		}
	}
	return have, example
}
