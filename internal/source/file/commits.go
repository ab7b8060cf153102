package file

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// Databricks writes parts straight into their folder, each with its transaction's id in its name. Beside them, _started_ID
// says that the transaction has begun, and _committed_ID lists the files that it added and removed there.
const (
	startedPrefix, committedPrefix = "_started_", "_committed_"
	maxCommitBytes                 = 64 << 20
)

var transactionInName = regexp.MustCompile(`-tid-(\d+)-`)

var commitMarker = regexp.MustCompile(`^_(started|committed)_(vacuum)?\d+$`)

// commits is what the markers in an input's folders say. Its sets have paths.
type commits struct {
	markers, added, removed map[string]bool
	// done has the ids of the transactions that are committed in any folder.
	done map[string]bool
}

// leaveOutUncommitted takes the markers out of the input's parts, and with them the parts that Databricks itself would not read.
func (s *Source) leaveOutUncommitted(ctx context.Context, in *source.Input) error {
	c := commits{markers: map[string]bool{}, added: map[string]bool{}, removed: map[string]bool{}, done: map[string]bool{}}
	for _, part := range in.Parts {
		name := filepath.Base(part.Path)
		if !commitMarker.MatchString(name) {
			continue
		}
		c.markers[part.Path] = true
		if id, ok := strings.CutPrefix(name, committedPrefix); ok {
			c.done[id] = true
			if err := s.Files.Visit(ctx, part, nil, func(file *table.File) error { return c.read(file, filepath.Dir(part.Path)) }); err != nil {
				return err
			}
			if part.Size == 0 {
				return fault.NotReady.Errorf("%s is not ready: Databricks has not finished writing %s", in.Name, s.Files.Name(part.Path))
			}
		}
	}
	if len(c.markers) == 0 {
		return nil
	}
	pending := ""
	for _, part := range in.Parts {
		id := c.pending(part.Path)
		pending = cmp.Or(pending, id)
		if c.done[id] {
			return fault.NotReady.Errorf("%s is not ready: Databricks has committed transaction %s, but not yet in %s",
				in.Name, id, s.Files.Name(filepath.Dir(part.Path)))
		}
	}
	in.Parts = slices.DeleteFunc(in.Parts, func(part source.Part) bool { return !c.counts(part.Path) })
	if len(in.Parts) == 0 && pending != "" {
		return fault.NotReady.Errorf("%s is not ready: Databricks has not committed transaction %s", in.Name, pending)
	}
	return nil
}

func (c commits) read(file *table.File, dir string) error {
	if file.Size > maxCommitBytes {
		return fault.BadInput.Errorf("%s is larger than %d MiB, which is the limit; write the data in fewer parts", file.Name, maxCommitBytes>>20)
	}
	var changes struct{ Added, Removed []string }
	if err := json.NewDecoder(io.NewSectionReader(file, 0, file.Size)).Decode(&changes); err != nil {
		return err
	}
	for _, name := range changes.Added {
		c.added[filepath.Join(dir, name)] = true
	}
	for _, name := range changes.Removed {
		c.removed[filepath.Join(dir, name)] = true
	}
	return nil
}

// transaction returns the id in a part's name, and which of that transaction's markers are beside it.
func (c commits) transaction(path string) (id string, started, committed bool) {
	m := transactionInName.FindStringSubmatch(filepath.Base(path))
	if m == nil {
		return "", false, false
	}
	dir := filepath.Dir(path)
	return m[1], c.markers[filepath.Join(dir, startedPrefix+m[1])], c.markers[filepath.Join(dir, committedPrefix+m[1])]
}

// pending returns the id of a part's transaction if that has begun and is not committed.
func (c commits) pending(path string) string {
	if id, started, committed := c.transaction(path); started && !committed {
		return id
	}
	return ""
}

// counts takes a part with no marker for committed, since VACUUM removes old markers.
// One that its own commit does not list is from a task that failed.
func (c commits) counts(path string) bool {
	_, started, committed := c.transaction(path)
	return !c.markers[path] && !c.removed[path] && (c.added[path] || !started && !committed)
}
