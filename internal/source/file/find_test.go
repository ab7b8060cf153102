package file

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

// layoutOf makes a ready directory of each name that ends in a slash, and a small file of the others.
func layoutOf(names string) tree {
	files := tree{}
	for name := range strings.FieldsSeq(names) {
		if strings.HasSuffix(name, "/") {
			files[name+"_SUCCESS"] = ""
			name += "part-0.csv"
		}
		files[name] = "id\n1\n"
	}
	return files
}

func TestFind(t *testing.T) {
	const days = "u/dt=2026-02-28/ u/dt=2026-03-01/ u/dt=2026-03-02/part-0.csv"
	newYork := spec.Covers{Zone: "America/New_York"}
	for _, c := range []struct {
		file, layout string
		covers       spec.Covers
		due          string
		kind         fault.Kind
		// expect is the input's name and covered time, or a part of the error.
		expect string
	}{
		{file: "u.csv", layout: "u.csv", due: "2026-03-09 00:00", expect: "u.csv 0001-01-01 00:00"},
		{file: "u[1].csv", layout: "u[1].csv u1.csv", expect: "u[1].csv 0001-01-01 00:00"},
		{file: "2026-01-01/u", layout: "2026-01-01/u/", expect: "2026-01-01/u 0001-01-01 00:00"},
		{file: "u/dt=2026-02-28", layout: days, expect: "u/dt=2026-02-28 2026-03-01 00:00"},
		{file: "u/dt=*", layout: days + " u/dt=__HIVE_DEFAULT_PARTITION__/ u/dt=2026-03-03.tmp/a.csv", expect: "u/dt=2026-03-01 2026-03-02 00:00"},
		{file: "u/dt=*", layout: "u/dt=20260301/ u/dt=2026-02-28/", expect: "u/dt=20260301 2026-03-02 00:00"},
		{file: "u/t=*", layout: "u/t=2026030114/", expect: "u/t=2026030114 2026-03-01 15:00"},
		{file: "u/t=*", layout: "u/t=202603011405/", covers: spec.Covers{Period: 5 * time.Minute}, expect: "u/t=202603011405 2026-03-01 14:10"},
		{file: "u/t=*", layout: "u/t=2026-03-01T14%3A05/", expect: "u/t=2026-03-01T14%3A05 2026-03-01 14:06"},
		{file: "u/dt=*/hour=*", layout: "u/dt=2026-03-01/hour=9/ u/dt=2026-03-01/hour=10/", expect: "u/dt=2026-03-01/hour=10 2026-03-01 11:00"},
		{file: "u/year=2026/month=*/day=*", layout: "u/year=2026/month=9/day=30/ u/year=2026/month=10/day=1/", expect: "u/year=2026/month=10/day=1 2026-10-02 00:00"},
		{file: "u/*/*/*", layout: "u/2026/03/01/", expect: "u/2026/03/01 2026-03-02 00:00"},
		{file: "u/month=*", layout: "u/month=2026-02/", due: "2026-03-31 00:00", expect: "u/month=2026-02 2026-03-01 00:00"},
		{file: "u/*", layout: "u/2026-03-01/ u/_temporary/ u/.2026-03-02/", expect: "u/2026-03-01 2026-03-02 00:00"},
		{file: "u-*.csv", layout: "u-2026-03-01.csv u-2026-02-28.csv", expect: "u-2026-03-01.csv 2026-03-02 00:00"},
		{file: "u-*.csv", layout: "u-20260301-01.csv u-20260301-02.csv", covers: spec.Covers{Period: time.Hour}, expect: "u-20260301-02.csv 2026-03-01 03:00"},
		{file: "dt=*/u.csv", layout: "dt=2026-03-01/u.csv", expect: "dt=2026-03-01/u.csv 2026-03-02 00:00"},
		{file: "v=20250101/dt=*", layout: "v=20250101/dt=20260301/", covers: spec.Covers{Partition: "dt"}, expect: "v=20250101/dt=20260301 2026-03-02 00:00"},
		{file: "u/dt=*", layout: days, covers: spec.Covers{AtStart: true}, expect: "u/dt=2026-03-01 2026-03-01 00:00"},
		{file: "u/dt=*", layout: days, covers: spec.Covers{Column: "at"}, expect: "u/dt=2026-03-01 0001-01-01 00:00"},

		{file: "u/dt=*", layout: days, due: "2026-03-01 02:00", expect: "u/dt=2026-03-01 2026-03-02 00:00"},
		{file: "u/dt=*", layout: days, due: "2026-03-02 23:59", expect: "u/dt=2026-03-01 2026-03-02 00:00"},
		{file: "u/dt=*", layout: days, due: "2026-03-03 00:00", kind: fault.NotReady, expect: "the partition for 2026-03-02 is not ready; the newest ready one is u/dt=2026-03-01; there is no _SUCCESS in u/dt=2026-03-02"},
		{file: "u/dt=*", layout: days, due: "2027-01-01 02:00", kind: fault.NotReady, expect: "the partition for 2026-12-31"},
		{file: "u/dt=*", layout: days, covers: spec.Covers{Lag: 3 * time.Hour}, due: "2026-03-03 02:00", expect: "u/dt=2026-03-01 2026-03-02 00:00"},
		{file: "u/dt=*", layout: days, covers: spec.Covers{AtStart: true}, due: "2026-03-02 02:00", kind: fault.NotReady, expect: "the partition for 2026-03-02"},
		{file: "u/t=*", layout: "u/t=202603011405/", covers: spec.Covers{Period: 5 * time.Minute}, due: "2026-03-01 14:16", kind: fault.NotReady, expect: "for 2026-03-01 14:10"},
		{file: "dt=*", layout: "dt=2026-03-08/", covers: newYork, expect: "dt=2026-03-08 2026-03-09 04:00"},
		{file: "dt=*", layout: "dt=2026-03-07/", covers: newYork, due: "2026-03-09 04:00", kind: fault.NotReady, expect: "for 2026-03-08"},
		{file: "dt=*", layout: "dt=2026-10-31/", covers: newYork, due: "2026-11-02 04:30", expect: "dt=2026-10-31 2026-11-01 04:00"},

		{file: "v.csv", layout: "u.csv", kind: fault.NotReady, expect: "v.csv does not exist"},
		{file: "v/dt=*", layout: days, kind: fault.NotReady, expect: "nothing matches v/dt=*"},
		{file: "u", layout: "u/a.csv", kind: fault.NotReady, expect: "u is not ready: it has no _SUCCESS (if upstream writes another marker or none, set `marker:`)"},
		{file: "u/dt=*", layout: "u/_SUCCESS u/dt=2026-03-01/a.csv", kind: fault.NotReady, expect: "no partition is ready; there is no _SUCCESS in u/dt=2026-03-01"},
		{file: "u", layout: days, kind: fault.Config, expect: "set `file: u/dt=*`"},
		{file: "u_20260401", layout: "u_20260401/_SUCCESS u_20260401/2026-03-01/", kind: fault.Config, expect: "set `file: u_20260401/*`"},
		{file: "u", layout: "u/_SUCCESS u/year=2026/month=03/day=01/", kind: fault.Config, expect: "set `file: u/year=*/month=*/day=*`"},
		{file: "u/*.csv", layout: "u/", kind: fault.Config, expect: "name their directory"},
		{file: "u/dt=*/*.csv", layout: days, kind: fault.Config, expect: "name their directory"},
		{file: "u/dt=*/c=*", layout: "u/dt=2026-03-01/c=us/", kind: fault.Config, expect: "name their directory"},
		{file: "u/dt=*", layout: days + " u/dt=2026-3-9/", kind: fault.Config, expect: "u/dt=2026-3-9, which is not named by a date"},
		{file: "u-*.csv", layout: "u-20260301-01.csv u-20260301-02.csv", kind: fault.Config, expect: "are both for 2026-03-01"},
		{file: "v=20250101/dt=*", layout: "v=20250101/dt=20260301/", kind: fault.Config, expect: "`covers: {partition: NAME}`"},
		{file: "u", layout: "u/", covers: spec.Covers{Partition: "dt"}, kind: fault.Config, expect: "u has no date"},
		{file: "u", layout: "u/ u/_delta_log/0.json", kind: fault.Config, expect: "Delta Lake"},
		{file: "u/**", layout: days, kind: fault.Config, expect: "not a valid pattern"},
	} {
		t.Run(c.file, func(t *testing.T) {
			const layout = "2006-01-02 15:04"
			due, _ := time.Parse(layout, c.due)
			s := sourceOf(t, layoutOf(c.layout), spec.Source{File: c.file, Marker: "_SUCCESS"}, c.covers)
			in, err := s.Find(t.Context(), due)
			if c.kind != "" {
				checkFault(t, err, c.kind, c.expect)
			} else if got := in.Name + " " + in.Covers.Format(layout); err != nil || got != c.expect || in.ReadyAt.IsZero() {
				t.Errorf("got %s, %v; want %s", got, err, c.expect)
			}
		})
	}
}

func TestHalfWrittenPartition(t *testing.T) {
	type row struct {
		ID int64 `parquet:"id"`
	}
	part := func(id int64) string { return parquetOf(t, []row{{id}}) }
	s := sourceOf(t, tree{
		"dt=20260301/part-10.parquet": part(10), "dt=20260301/part-2.parquet": part(2),
		"dt=20260301/.part-2.parquet.crc": "crc", "dt=20260301/_temporary/0/part-11.parquet": part(99),
	}, spec.Source{File: "dt=*", Marker: "DONE"}, spec.Covers{})
	_, err := load(t, s, byID)
	checkFault(t, err, fault.NotReady, "no DONE in dt=20260301")

	tree{"dt=20260301/DONE": "ok", "dt=20260301/z/part-1.parquet": cut(part(11), 9)}.write(t, s.spec.Root)
	_, err = load(t, s, byID)
	checkFault(t, err, fault.BadInput, "dt=20260301/z/part-1.parquet is cut short")

	tree{"dt=20260301/z/part-1.parquet": part(11)}.write(t, s.spec.Root)
	got, err := load(t, s, byID)
	if want := `id:string / ["2"] / ["10"] / ["11"]`; err != nil || got.String() != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

func TestOnlyRegularFilesAreParts(t *testing.T) {
	for name, create := range map[string]func(path string) error{
		"pipe":        func(path string) error { return unix.Mkfifo(path, 0o644) },
		"broken link": func(path string) error { return unix.Symlink("gone", path) },
	} {
		t.Run(name, func(t *testing.T) {
			s := sourceOf(t, layoutOf("d/"), spec.Source{}, spec.Covers{})
			must(t, create(filepath.Join(s.spec.File, "x.csv")))
			_, err := s.Find(t.Context(), time.Time{})
			checkFault(t, err, fault.BadInput, "d/x.csv is not a regular file")
		})
	}
}

func TestManifest(t *testing.T) {
	find := func(manifest string) (string, error) {
		s := sourceOf(t, tree{"dt=20260301/_MANIFEST.json": manifest}, spec.Source{File: "dt=*"}, spec.Covers{})
		in, err := s.Find(t.Context(), time.Time{})
		if err != nil {
			return "", err
		}
		return fmt.Sprint(in.Covers.Hour(), in.Manifest.ArrivedUntil.Hour(), *in.Manifest.Rows, in.Manifest.Space), nil
	}
	got, err := find(`{"covers_until":"2026-03-01T22:00:00+01:00","arrived_until":"2026-03-01 23:00","rows":0,"space":"v3","job":{}}`)
	if err != nil || got != "21 23 0v3" {
		t.Errorf("got %s, %v", got, err)
	}
	for manifest, text := range map[string]string{
		``: "not valid JSON", `[]`: "not a JSON object", `{"rows":"5"}`: "rows must be", `{"rows":-1}`: "rows must be", `{"rows":1.5}`: "rows must be",
		`{"covers_until":1772373900}`: "covers_until must be a string", `{"arrived_until":"soon"}`: `arrived_until "soon" is not a time`,
	} {
		_, err := find(manifest)
		checkFault(t, err, fault.BadInput, "dt=20260301/_MANIFEST.json: "+text)
	}
}
