package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func TestFileThatChangesDuringARead(t *testing.T) {
	for how, change := range map[string]func(path string, size int64) error{
		"emptied": func(path string, _ int64) error { return os.Truncate(path, 0) },
		"grown":   func(path string, size int64) error { return os.Truncate(path, size+1) },
		"removed": func(path string, _ int64) error { return os.Remove(path) },
		"rewritten with its size and time": func(path string, size int64) error {
			before, err := blob.Local{}.Stat(t.Context(), path)
			// The clock of a file system ticks coarsely.
			for now := before; err == nil && now.Stamp == before.Stamp; {
				err = errors.Join(os.WriteFile(path, make([]byte, size), 0o644), os.Chtimes(path, before.Modified, before.Modified))
				now, _ = blob.Local{}.Stat(t.Context(), path)
			}
			return err
		},
	} {
		for name, content := range everyFormat(t, numbered(3000)) {
			t.Run(how+" "+name, func(t *testing.T) {
				s := sourceOf(t, tree{name: content}, spec.Source{}, spec.Covers{})
				plan, err := planOf(t, s, byID)
				must(t, err)
				changed := false
				err = eachBatch(t, s, plan, 0, func(*source.Batch) {
					if !changed {
						must(t, change(s.spec.File, int64(len(content))))
						changed = true
					}
				})
				checkFault(t, err, fault.BadInput, "during the run")
				err = eachBatch(t, s, plan, 0, func(*source.Batch) { t.Error("a changed file was read") })
				checkFault(t, err, fault.BadInput, "during the run")
				_, err = s.Digest(t.Context(), plan.Input, nil)
				checkFault(t, err, fault.BadInput, "during the run")
				checkFault(t, s.Verify(t.Context(), plan.Input), fault.BadInput, "during the run")
			})
		}
	}
}

func TestVerifyListsAgain(t *testing.T) {
	for text, c := range map[string]struct {
		write  tree
		remove string
	}{
		"d/part-1.csv was added":   {write: tree{"d/part-1.csv": ""}},
		"d/part-0.csv changed":     {write: tree{"d/part-0.csv": "id\n"}},
		"d/_MANIFEST.json changed": {write: tree{"d/_MANIFEST.json": `{"rows":1}`}},
		"d/part-0.csv was removed": {remove: "d/part-0.csv"},
		"d lost its _SUCCESS":      {remove: "d/_SUCCESS"},
		"d was removed":            {remove: "d"},
	} {
		s := sourceOf(t, layoutOf("d/"), spec.Source{Marker: "_SUCCESS"}, spec.Covers{})
		in, err := s.Find(t.Context(), time.Time{})
		must(t, err)
		tree{"d/.part-0.csv.crc": "crc"}.write(t, s.spec.Root)
		must(t, s.Verify(t.Context(), in))
		c.write.write(t, s.spec.Root)
		if c.remove != "" {
			must(t, os.RemoveAll(filepath.Join(s.spec.Root, c.remove)))
		}
		checkFault(t, s.Verify(t.Context(), in), fault.BadInput, text)
	}
}

func TestDigestFollowsOnlyTheData(t *testing.T) {
	digest := func(files tree) string {
		s := sourceOf(t, files, spec.Source{}, spec.Covers{})
		in, err := s.Find(t.Context(), time.Time{})
		must(t, err)
		var read int64
		sum, err := s.Digest(t.Context(), in, func(n int64) { read += n })
		if err != nil || read != 4 {
			t.Fatalf("read %d bytes, %v", read, err)
		}
		return sum
	}
	base := digest(tree{"d/a": "ab", "d/b": "cd"})
	if digest(tree{"d/x": "ab", "d/y": "cd", "d/z": "", "d/_MANIFEST.json": "{}"}) != base {
		t.Error("names, empty parts or the manifest changed the digest")
	}
	if digest(tree{"d/a": "ab", "d/b": "ce"}) == base || digest(tree{"d/a": "abc", "d/b": "d"}) == base {
		t.Error("other data gave the same digest")
	}
}

type failingStore struct{ blob.Local }

func (s failingStore) Open(ctx context.Context, path string) (blob.File, error) {
	file, err := s.Local.Open(ctx, path)
	return failingFile{file}, err
}

type failingFile struct{ blob.File }

func (failingFile) ReadAt([]byte, int64) (int, error) { return 0, errors.New("input/output error") }

func TestFailedReadIsTransientAndNeverEmpty(t *testing.T) {
	for name, content := range everyFormat(t, numbered(3)) {
		s := sourceOf(t, tree{name: content}, spec.Source{}, spec.Covers{})
		plan, err := planOf(t, s, byID)
		must(t, err)
		s.Files.Store = failingStore{}
		_, err = planOf(t, s, byID)
		checkFault(t, err, "", "read "+name+": input/output error")
		checkFault(t, eachBatch(t, s, plan, 0, func(*source.Batch) {}), "", "input/output error")
	}
}

func TestCancellingStopsAPlan(t *testing.T) {
	for name, content := range everyFormat(t, numbered(3)) {
		s := sourceOf(t, tree{name: content}, spec.Source{}, spec.Covers{})
		in, err := s.Find(t.Context(), time.Time{})
		must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := s.Plan(ctx, in, byID, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
