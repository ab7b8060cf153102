package file

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"feeder/internal/blob"
	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// openLog records the files that are opened.
type openLog struct {
	blob.Store
	names []string
}

func (s *openLog) Open(ctx context.Context, path string) (blob.File, error) {
	s.names = append(s.names, filepath.Base(path))
	return s.Store.Open(ctx, path)
}

// changeTimes has every path written long ago, but for one that was changed at a given time.
type changeTimes struct {
	blob.Store
	suffix string
	at     time.Time
	// written also moves the modification time, which a rename leaves alone.
	written bool
}

func (s changeTimes) Stat(ctx context.Context, path string) (blob.Info, error) {
	info, err := s.Store.Stat(ctx, path)
	info.Changed, info.Modified = march(1), march(1)
	if strings.HasSuffix(path, s.suffix) {
		info.Changed = s.at
		if s.written {
			info.Modified = s.at
		}
	}
	return info, err
}

// changesOf has a folder with one row for each day of March that is listed. A negative day has no marker.
func changesOf(tb testing.TB, days ...int) *Feed {
	tb.Helper()
	files := tree{}
	for _, day := range days {
		dir := fmt.Sprintf("dt=2026-03-%02d/", max(day, -day))
		files[dir+"a.csv"] = "id\na\n"
		if day > 0 {
			files[dir+"_SUCCESS"] = ""
		}
	}
	return feedOf(tb, files, spec.Source{File: "dt=*", Incremental: true})
}

func TestChangeFoldersAreReadInOrderUpToTheFirstUnready(t *testing.T) {
	for name, c := range map[string]struct {
		days          []int
		lower, upper  int
		read, blocked string
	}{
		"all, over a gap":       {days: []int{1, 2, 5}, upper: 5, read: "1:a 2:a 5:a"},
		"from the lower bound":  {days: []int{1, 2, 3}, lower: 2, upper: 3, read: "2:a 3:a"},
		"nothing new":           {days: []int{1, 2}, lower: 3, upper: 2},
		"newest not ready":      {days: []int{1, -2, -3}, upper: 1, read: "1:a"},
		"blocked":               {days: []int{1, -2, -3, 4}, upper: 1, read: "1:a", blocked: "dt=2026-03-04 is ready but waits behind dt=2026-03-02"},
		"blocked from the past": {days: []int{-1, 4}, lower: 3, blocked: "dt=2026-03-04 is ready but waits behind dt=2026-03-01"},
		"none ready":            {days: []int{-1}},
		"future":                {days: []int{9, -10, 11}, upper: 9, read: "9:a"},
		"only future":           {days: []int{10}},
	} {
		t.Run(name, func(t *testing.T) {
			f, req := changesOf(t, c.days...), source.HeadRequest{Now: march(9)}
			if c.lower > 0 {
				req.Lower = source.TimeMark(march(c.lower))
			}
			var upper, covers time.Time
			if c.upper > 0 {
				upper, covers = march(c.upper), march(c.upper+1)
			}
			head := headOf(t, f, req)
			blocked, _, _ := strings.Cut(head.Blocked, ",")
			if !head.Bounded || !head.Upper.Equal(source.TimeMark(upper)) || !head.Covers.Equal(covers) || blocked != c.blocked {
				t.Errorf("got %+v", head)
			}
			checkScan(t, f, head, c.read)
		})
	}
}

func TestLateOrRewrittenFolderIsReadWithAllAfterIt(t *testing.T) {
	since := march(8)
	files := tree{}
	for _, dir := range []string{"year=2026/month=1/day=1", "year=2026/month=2/day=2", "year=2026/month=3/day=3", "year=2026/month=3/day=7"} {
		files[dir+"/_SUCCESS"], files[dir+"/sub/a.csv"] = "", "id\na\n"
	}
	for name, c := range map[string]struct {
		changeTimes
		read string
	}{
		"marker":             {changeTimes{suffix: "day=2/_SUCCESS", at: since}, "2:a 3:a 7:a"},
		"part":               {changeTimes{suffix: "day=2/sub/a.csv", at: since}, "2:a 3:a 7:a"},
		"part removed":       {changeTimes{suffix: "day=2/sub", at: since, written: true}, "2:a 3:a 7:a"},
		"folder moved in":    {changeTimes{suffix: "day=2", at: since}, "2:a 3:a 7:a"},
		"month moved in":     {changeTimes{suffix: "month=2", at: since}, "2:a 3:a 7:a"},
		"month gained a day": {changeTimes{suffix: "month=3", at: since, written: true}, "7:a"},
		"slow clock":         {changeTimes{suffix: "day=3", at: since.Add(-59 * time.Second)}, "3:a 7:a"},
		"read before":        {changeTimes{suffix: "day=3", at: since.Add(-61 * time.Second)}, "7:a"},
	} {
		t.Run(name, func(t *testing.T) {
			f := feedOf(t, files, spec.Source{File: "year=*/month=*/day=*", Incremental: true})
			c.Store = f.source.Files.Store
			f.source.Files.Store = c.changeTimes
			checkScan(t, f, headOf(t, f, source.HeadRequest{Now: march(9), Lower: source.TimeMark(march(6)), Since: since}), c.read)
		})
	}
}

func TestCopyThatKeepsOldTimesStillCountsAsChanged(t *testing.T) {
	f := changesOf(t, 1, 7)
	for _, name := range []string{"a.csv", "_SUCCESS", ""} {
		must(t, os.Chtimes(filepath.Join(f.source.spec.Root, "dt=2026-03-01", name), time.Unix(0, 0), time.Unix(0, 0)))
	}
	checkScan(t, f, headOf(t, f, source.HeadRequest{Now: march(9), Lower: source.TimeMark(march(6)), Since: time.Unix(1e9, 0)}), "1:a 7:a")
}

func TestChangeFoldersThatCannotBeRead(t *testing.T) {
	incremental := func(pattern string, files tree) *Feed {
		return feedOf(t, files, spec.Source{File: pattern, Incremental: true})
	}
	for _, c := range []struct {
		feed *Feed
		due  time.Time
		kind fault.Kind
		text string
	}{
		{changesOf(t), time.Time{}, fault.NotReady, "nothing matches dt=*"},
		{changesOf(t, 1, -2), march(3), fault.NotReady, "the partition for 2026-03-02 is not ready"},
		{changesOf(t, 1, 20), march(3), fault.NotReady, "the partition for 2026-03-02 is not ready"},
		{incremental("u.csv", tree{"u.csv": "id\n"}), time.Time{}, fault.Config, "needs a wildcard"},
		{incremental("*.csv", tree{"a-20260301.csv": "", "b-20260301.csv": "", "a-20260302.csv": ""}), time.Time{}, fault.Config, "are both for 2026-03-01"},
	} {
		_, err := c.feed.Head(t.Context(), source.HeadRequest{Now: march(9), Due: c.due})
		checkFault(t, err, c.kind, c.text)
	}
	if head := headOf(t, changesOf(t, -1, 2), source.HeadRequest{Now: march(3), Due: march(3)}); head.Blocked == "" {
		t.Errorf("the due partition is ready behind an unready one, yet got %+v", head)
	}
}

func TestThousandsOfChangeFoldersMakeASmallHead(t *testing.T) {
	const count = 2000
	files := tree{}
	for i := range count {
		files["lake/changes/t="+march(1).Add(time.Duration(i)*time.Hour).Format("2006010215")+"/a.csv"] = "id\na\n"
	}
	f := feedOf(t, files, spec.Source{File: "lake/changes/t=*/a.csv", Incremental: true})
	head := headOf(t, f, source.HeadRequest{Now: march(1).AddDate(1, 0, 0)})
	rows, resume := 0, 0
	for page, err := range f.Scan(t.Context(), source.Query{Head: head, Want: byID}) {
		must(t, err)
		if len(page.Rows) > 0 && !page.Time.Equal(march(1).Add(time.Duration(rows)*time.Hour)) {
			t.Fatalf("folder %d has the time %v", rows, page.Time)
		}
		rows, resume = rows+len(page.Rows), max(resume, len(page.Resume))
	}
	if rows != count || len(head.Detail) > 10*count || resume > 512 {
		t.Errorf("read %d rows with a head of %d bytes and places of up to %d", rows, len(head.Detail), resume)
	}
}

func TestNewLinkToAnOldFolderCountsAsChanged(t *testing.T) {
	f := changesOf(t, 7)
	root := f.source.spec.Root
	tree{"old/a.csv": "id\na\n", "old/_SUCCESS": ""}.write(t, root)
	must(t, os.Symlink("old", filepath.Join(root, "dt=2026-03-01")))
	f.source.Files.Store = changeTimes{Store: f.source.Files.Store, suffix: "no path"}
	checkScan(t, f, headOf(t, f, source.HeadRequest{Now: march(9), Lower: source.TimeMark(march(6)), Since: march(8)}), "1:a 7:a")
}
