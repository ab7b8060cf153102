package scaffold_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/cli/preview"
	"feeder/internal/cli/scaffold"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/spec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func parse(t *testing.T, dir, entry, name string) (*config.Config, spec.Pipeline) {
	t.Helper()
	cfg, err := config.Parse(filepath.Join(dir, "feeder.yaml"), []byte(scaffold.Header(dir)+entry), nil)
	if err != nil {
		t.Fatalf("%v in\n%s", err, entry)
	}
	p, err := cfg.Pipeline(name)
	must(t, err)
	return cfg, p
}

// propose also checks that the proposal, as a config, reads every row under the proposed key.
func propose(t *testing.T, dir, path string, settings ...string) (scaffold.Proposal, spec.Pipeline) {
	t.Helper()
	proposal, err := scaffold.Propose(t.Context(), scaffold.Request{Kind: spec.Features, Dir: dir, Path: path, Settings: settings})
	must(t, err)
	_, p := parse(t, dir, proposal.YAML, proposal.Name)
	read, err := preview.Of(t.Context(), nil, p, nil, 1000)
	if err != nil || len(read.Invalid) > 0 || len(read.Values) == 0 || !slices.Equal(p.Key, proposal.Key) {
		t.Fatalf("got %v, the key %q and the invalid rows %q from\n%s", err, p.Key, read.Invalid, proposal.YAML)
	}
	return proposal, p
}

func TestVectorsProposalTakesTheFirstListOfNumbers(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "a.jsonl", `{"id":1,"tags":["x"],"e, v2":[0.5,1],"other":[1,2]}`)
	proposal, err := scaffold.Propose(t.Context(), scaffold.Request{Kind: spec.Vectors, Dir: dir, Path: path})
	must(t, err)
	if _, p := parse(t, dir, proposal.YAML, "a"); p.Kind != spec.Vectors || p.Vector.Column != "e, v2" || !slices.Equal(p.Key, []string{"id"}) {
		t.Errorf("got\n%s", proposal.YAML)
	}
	if _, err := scaffold.Propose(t.Context(), scaffold.Request{Kind: spec.Vectors, Dir: dir, Path: write(t, dir, "b.csv", "id,n\n1,2\n")}); fault.KindOf(err) != fault.BadInput {
		t.Errorf("data without vectors gave %v", err)
	}
}

func TestProposalPicksTheKey(t *testing.T) {
	var many strings.Builder
	for i := range 200 {
		fmt.Fprintf(&many, "%d,%d\n", max(i, 1), i%2)
	}
	for name, tt := range map[string]struct {
		csv, key string
		unique   bool
	}{
		"an id before the first column":     {"name,userId\na,1\nb,2\n", "userId", true},
		"a word that ends in id is none":    {"name,paid\na,1\nb,2\n", "name", true},
		"the id that is unique":             {"shop_id,order_id\n1,1\n1,2\n", "order_id", true},
		"two ids together":                  {"user_id,rating,movie_id\n1,1,1\n1,2,2\n2,3,1\n", "user_id movie_id", true},
		"a lone id even if it repeats":      {"id,name\n1,a\n1,b\n", "id", false},
		"an id with a rare repeat":          {"user_id,shop_id\n" + many.String(), "user_id", false},
		"leading columns but no measures":   {"score,seen,city,day,n\n0.5,true,a,mon,1\n1.5,false,a,tue,1\n2.5,false,b,tue,1\n", "city day", true},
		"ids that differ in leading zeroes": {"id,n\n007,1\n7,2\n", "id", true},
		"ids that differ beyond 2^53":       {"id,n\n9007199254740992,1\n9007199254740993,2\n", "id", true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			got, _ := propose(t, dir, write(t, dir, "data.csv", tt.csv))
			if strings.Join(got.Key, " ") != tt.key || got.Unique != tt.unique {
				t.Errorf("got %q, unique %t; want %s, %t", got.Key, got.Unique, tt.key, tt.unique)
			}
		})
	}
}

func TestDataWithoutAKeyIsBadInput(t *testing.T) {
	dir := t.TempDir()
	if _, err := scaffold.Propose(t.Context(), scaffold.Request{Kind: spec.Features, Dir: dir, Path: write(t, dir, "data.csv", "x,y\n0.5,true\n")}); fault.KindOf(err) != fault.BadInput {
		t.Errorf("got %v", err)
	}
}

func TestOddColumnNamesSurvive(t *testing.T) {
	for _, name := range []string{"a b", "a: b", "#a", "a,b", `a"b`, `a\b`, "null", "true", "no", "007", "~", "*a", "<<", "-", "名前", "a\tb", "$a", "${HOME}", "$${a}"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if got, _ := propose(t, dir, write(t, dir, "key.jsonl", fmt.Sprintf(`{%q:"a"}`, name))); !slices.Equal(got.Key, []string{name}) {
				t.Errorf("as the key: got %q", got.Key)
			}
			if _, p := propose(t, dir, write(t, dir, "value.jsonl", fmt.Sprintf(`{"id":1,%q:[2]}`, name))); p.Columns[name].String() != "list<int64>" {
				t.Errorf("as a feature: got %v", p.Columns)
			}
		})
	}
}

func TestPipelineIsNamedAfterItsData(t *testing.T) {
	const csv = "id,n\n1,2\n"
	for file, want := range map[string]string{
		"users.v2.csv": "users", "My Users (1).csv": "My-Users-1", "a, b: #c.csv": "a-b-c", "2026.csv": "2026", "null.csv": "null", "true.csv": "true",
		"用户.csv": "data", "${HOME}.csv": "HOME", "users[1].csv": "users-1", strings.Repeat("n", 80) + ".csv": strings.Repeat("n", 64),
	} {
		t.Run(file, func(t *testing.T) {
			dir := t.TempDir()
			if got, _ := propose(t, dir, write(t, dir, file, csv)); got.Name != want {
				t.Errorf("got %q, want %q", got.Name, want)
			}
		})
	}
	dir := t.TempDir()
	write(t, dir, "lake/users/dt=2026-03-01/part-0.csv", csv)
	write(t, dir, "lake/users/dt=2026-03-01/_SUCCESS", "")
	partitions := filepath.Join(dir, "lake/users/dt=*")
	for configDir, file := range map[string]string{dir: "lake/users/dt=*", t.TempDir(): partitions} {
		if got, _ := propose(t, configDir, partitions); got.Name != "users" || !strings.Contains(got.YAML, `{file: "`+file+`"}`) {
			t.Errorf("want users from %s, got\n%s", file, got.YAML)
		}
	}
}

func TestExampleIsAConfigInAnyDirectory(t *testing.T) {
	for dir, want := range map[string]string{"shop": "shop", "My Shop!": "My-Shop", "2026": "2026", "商店": "site"} {
		if cfg, _ := parse(t, filepath.Join(t.TempDir(), dir), scaffold.Example, "users"); !regexp.MustCompile("^" + want + "-[0-9a-f]{8}$").MatchString(cfg.Site) {
			t.Errorf("in %s the site is %q, want %q", dir, cfg.Site, want)
		}
	}
}

func TestAUniqueColumnIsAKeyOnItsOwn(t *testing.T) {
	dir := t.TempDir()
	if got, _ := propose(t, dir, write(t, dir, "a.csv", "country,email\nfr,a\nfr,b\n")); !slices.Equal(got.Key, []string{"email"}) {
		t.Errorf("got %q", got.Key)
	}
}

func TestProposalsFitDataAsPeopleHaveIt(t *testing.T) {
	type nested struct {
		ID  int64             `parquet:"id"`
		Map map[string]string `parquet:"m"`
		N   int64             `parquet:"n"`
	}
	var columnar strings.Builder
	must(t, parquet.Write(&columnar, []nested{{ID: 1, N: 2}}))
	for _, c := range []struct{ name, content, setting, want string }{
		{"a.csv", "Report\r\r;id;n\r0;1;1.234,5\r", "", `{"id":"1","n":1234.5}`},
		{"a.csv", "id,n\n1,\xcc\xe8\xf0\n", "encoding=windows-1251", `{"id":"1","n":"Мир"}`},
		{"a.csv", "id;n\n1;1,045\n", "decimal=,", `{"id":"1","n":1.045}`},
		{"a.csv", "a,b\n", "header=[id, n]", `{"id":"a","n":"b"}`},
		{"a.csv", "id,g,v,o\n1,a|b,[0.5 1. ],\"{\"\"k\"\":1}\"\n", "", `{"id":"1","g":["a","b"],"v":[0.5,1],"o":"{\"k\":1}"}`},
		{"000000_0", "1\x01\\N\x01x\n", "", `{"column_1":"1","column_2":null,"column_3":"x"}`},
		{"a.json", `[{"user":{"id":1,"geo":{"city":"x"}},"n":2}]`, "", `{"user.id":"1","user.geo.city":"x","n":2}`},
		{"a.parquet", columnar.String(), "", `{"id":"1","n":2}`},
	} {
		dir := t.TempDir()
		settings := slices.DeleteFunc([]string{c.setting}, func(s string) bool { return s == "" })
		proposal, p := propose(t, dir, write(t, dir, c.name, c.content), settings...)
		read, err := preview.Of(t.Context(), nil, p, nil, 1)
		must(t, err)
		if string(read.Sample[0]) != c.want {
			t.Errorf("got %s, want %s, from\n%s", read.Sample[0], c.want, proposal.YAML)
		}
	}
}

func TestProposalWarnsOfAHeaderThatMayBeARecord(t *testing.T) {
	dir := t.TempDir()
	if proposal, _ := propose(t, dir, write(t, dir, "a.csv", "a1f,31\nb2e,45\n")); len(proposal.Notes) != 1 || !strings.Contains(proposal.Notes[0], "named 31") {
		t.Errorf("got the notes %q", proposal.Notes)
	}
}
