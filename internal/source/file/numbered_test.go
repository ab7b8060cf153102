package file

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func partNames(in source.Input) string {
	var names []string
	for _, part := range in.Parts {
		names = append(names, filepath.Base(part.Path))
	}
	return strings.Join(names, " ")
}

func TestNumberedShardsAreOneInput(t *testing.T) {
	const bigQuery = "u-000000000000.csv u-000000000001.csv"
	for _, c := range []struct {
		file, layout, marker string
		// old is a file that was written yesterday.
		old    string
		kind   fault.Kind
		expect string
	}{
		{file: "u-*.csv", layout: bigQuery + " v-000000000000.csv", expect: bigQuery},
		{file: "*", layout: "000000000000 000000000001", expect: "000000000000 000000000001"},
		{file: "u*", layout: "u_0.csv.gz u_1.csv.gz", expect: "u_0.csv.gz u_1.csv.gz"},
		{file: "u-*", layout: "u-00001-of-00002 u-00002-of-00002", expect: "u-00001-of-00002 u-00002-of-00002"},
		{file: "u_*", layout: "u_0_0_0.csv u_0_1_0.csv _SUCCESS", expect: "u_0_0_0.csv u_0_1_0.csv"},
		{file: "dt=*/u-*.csv", layout: "dt=2026-03-01/u-0.csv dt=2026-03-01/u-1.csv dt=2026-03-02/u-0.csv dt=2026-03-02/u-2.csv", expect: "u-0.csv u-1.csv"},
		{file: "u-*.csv", layout: "u-20260301-000000000000.csv u-20260302-000000000000.csv u-20260302-000000000001.csv", expect: "u-20260302-000000000000.csv u-20260302-000000000001.csv"},
		{file: "u-*.csv", layout: "u-20260301.csv u-20260302.csv", expect: "u-20260302.csv"},

		{file: "u-*.csv", layout: bigQuery + " u-000000000003.csv", kind: fault.NotReady, expect: "u-*.csv is not ready: it lacks shard 000000000002"},
		{file: "u-*.csv", layout: "u-000000000001.csv _SUCCESS", kind: fault.NotReady, expect: "lacks shard 000000000000"},
		{file: "u-*", layout: "u-00000-of-00003 u-00001-of-00003", kind: fault.NotReady, expect: "has 2 of its 3 shards"},
		{file: "d", layout: "d/u-00000-of-00003 d/u-00001-of-00003 d/_SUCCESS", kind: fault.NotReady, expect: "has 2 of its 3 shards"},
		{file: "d", layout: "d/a/u-00000-of-00002 d/b/u-00001-of-00002 d/_SUCCESS", kind: fault.NotReady, expect: "has 1 of its 2 shards"},
		{file: "d", layout: "d/u-00000-of-00002 d/u-00001-of-00002 d/v-00000-of-00002 d/_SUCCESS", kind: fault.NotReady, expect: "has 1 of its 2"},
		{file: "u-*", layout: "u-00000-of-00002-9f.csv _SUCCESS", kind: fault.NotReady, expect: "has 1 of its 2 shards"},
		{file: "d", layout: "d/1a-00000-of-00002 d/2b-00001-of-00002 d/_SUCCESS", expect: "1a-00000-of-00002 2b-00001-of-00002"},
		{file: "d", layout: "d/top-10-of-50.csv d/_SUCCESS", expect: "top-10-of-50.csv"},
		{file: "u-00000-of-00002", layout: "u-00000-of-00002", expect: "u-00000-of-00002"},
		{file: "u-*", layout: "u-00000-of-00001 u-00001-of-00002", kind: fault.NotReady, expect: "mixes two exports"},
		{file: "u-*.csv", layout: bigQuery, old: "u-000000000001.csv", kind: fault.NotReady, expect: "u-000000000001.csv is over an hour older"},
		{file: "u-*.csv", layout: bigQuery + " _SUCCESS", old: "_SUCCESS", kind: fault.NotReady, expect: "newer than the _SUCCESS"},
		{file: "u-*.csv", layout: bigQuery, marker: "DONE", kind: fault.NotReady, expect: "has no DONE beside it"},
		{file: "part-*", layout: "part-00000 part-00001", kind: fault.NotReady, expect: "has no _SUCCESS beside it"},
		{file: "u_*", layout: "u_0_0_0.csv u_0_1_0.csv", kind: fault.NotReady, expect: "has no _SUCCESS beside it"},
		{file: "u-*.csv", layout: bigQuery + " u-old.csv", kind: fault.Config, expect: "not named by a date"},
		{file: "u-*.csv", layout: "u-2025.csv u-2026.csv _SUCCESS", kind: fault.Config, expect: "not named by a date"},
		{file: "u-*.csv", layout: "u-1.csv u-2.csv", kind: fault.Config, expect: "not named by a date"},
		{file: "u-*.csv", layout: "u-01032026.csv u-02032026.csv _SUCCESS", kind: fault.Config, expect: "not named by a date"},
	} {
		t.Run(c.layout, func(t *testing.T) {
			s := sourceOf(t, layoutOf(c.layout), spec.Source{File: c.file, Marker: cmp.Or(c.marker, "_SUCCESS")}, spec.Covers{})
			if yesterday := time.Now().Add(-24 * time.Hour); c.old != "" {
				must(t, os.Chtimes(filepath.Join(s.spec.Root, c.old), yesterday, yesterday))
			}
			in, err := s.Find(t.Context(), time.Time{})
			if c.kind != "" {
				checkFault(t, err, c.kind, c.expect)
				return
			}
			must(t, err)
			must(t, s.Verify(t.Context(), in))
			if got := partNames(in); got != c.expect {
				t.Errorf("got %s, want %s", got, c.expect)
			}
		})
	}
}

func TestShardsThatAreStillComingAreNotPublished(t *testing.T) {
	s := sourceOf(t, layoutOf("u-000000000000.csv"), spec.Source{File: "u-*.csv", Marker: "_SUCCESS"}, spec.Covers{})
	_, err := s.Find(t.Context(), time.Now())
	checkFault(t, err, fault.NotReady, "more may come")

	earlier := time.Now().Add(-2 * quietFor)
	must(t, os.Chtimes(filepath.Join(s.spec.Root, "u-000000000000.csv"), earlier, earlier))
	in, err := s.Find(t.Context(), time.Now())
	must(t, err)
	layoutOf("u-000000000001.csv").write(t, s.spec.Root)
	checkFault(t, s.Verify(t.Context(), in), fault.BadInput, "u-000000000001.csv was added")
}

func TestAManifestBesideShardsCountsIfItCanBeForNoOthers(t *testing.T) {
	for other, stated := range map[string]bool{"_SUCCESS": true, "DONE": true, "v-000000000000.csv": false} {
		files := tree{"u-000000000000.csv": "id\n1\n", manifestName: `{"rows": 2}`, other: ""}
		src := spec.Source{File: "u-*.csv"}
		if stated {
			src.Marker = other
		}
		in, err := sourceOf(t, files, src, spec.Covers{}).Find(t.Context(), time.Time{})
		must(t, err)
		if got := in.Manifest.Rows != nil; got != stated {
			t.Errorf("beside %s, the manifest counts: %v", other, got)
		}
	}
}

func TestAFolderOfEventsThatLacksAShardHoldsUpNoOther(t *testing.T) {
	files := layoutOf("dt=2026-03-01/u-00000-of-00002 dt=2026-03-02/u-00000-of-00001")
	inputs, err := sourceOf(t, files, spec.Source{File: "dt=*"}, spec.Covers{}).Partitions(t.Context(), time.Time{})
	must(t, err)
	if len(inputs) != 1 || partNames(inputs[0]) != "u-00000-of-00001" {
		t.Errorf("got %+v", inputs)
	}
}
