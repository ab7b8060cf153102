package file

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"

	"feeder/internal/source"
	"feeder/internal/spec"
)

// The standard library writes the files, so that the reader is not held against itself.
func TestRandomTablesComeBackInEveryDialect(t *testing.T) {
	random := rand.New(rand.NewPCG(10, 1))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 150 {
		separator, style := pick(",", ";", "\t", "|"), pick("#.##", "#,###.##", "#'###.##")
		if separator == ";" {
			style = pick(style, "#,##", "#.###,##", "# ###,##")
		}
		var text strings.Builder
		text.WriteString(pick("", "sep="+separator+"\n", "A title\n\n"))
		w := csv.NewWriter(&text)
		w.Comma = rune(separator[0])
		must(t, w.Write([]string{pick("id", "ID", "Id"), "note", "amount"}))
		want, objects := `id:string note:string amount:float`, []map[string]any{}
		for id := range 1 + random.IntN(8) {
			note, amount := "x"+pick("", `"`, ",", ";", "\n", "é", "]}", `\`)+pick("", "\ny", `""`, "|"), float64(random.IntN(40_000_000)*4-80_000_001)/4
			must(t, w.Write([]string{fmt.Sprint(id), note, humanize.FormatFloat(style, amount)}))
			objects = append(objects, map[string]any{"id": id, "note": note, "amount": amount})
			quoted, _ := json.Marshal(note)
			number, _ := json.Marshal(amount)
			want += fmt.Sprintf(` / ["%d" %s %s]`, id, quoted, number)
		}
		w.Flush()
		array, err := json.MarshalIndent(objects, "", pick("", "\t"))
		must(t, err)
		ending := pick("\n", "\r\n", "\r")
		for name, content := range map[string]string{"u.txt": text.String(), "u.json": string(array)} {
			s := sourceOf(t, tree{name: strings.ReplaceAll(content, "\n", ending)}, spec.Source{}, spec.Covers{})
			s.ShardBytes = 1 + random.Int64N(60)
			if got, err := load(t, s, selecting("note", "amount")); err != nil || got.String() != want {
				t.Fatalf("%q with %q\ngot  %v, %v\nwant %s", content, ending, got, err, want)
			}
		}
	}
}

// FuzzDialects holds that no file breaks the reader's contract, and that shards change nothing.
func FuzzDialects(f *testing.F) {
	for i, seed := range []string{
		"sep=;\rTitle\rID;a\r1;1.234,5\rTotal;2\r", ",id, a\n0,1, \"x\"\n", "1\x01a\x02b\n", "id,a\n1,1/2/2026 3:04 PM\n", "id\ta\n1\t1 234\n2\t1'2\n",
		`[{"id":1,"a":{"b":"],"}}, 2,{"id":[3]}]`, "{\"id\":1}\r{\"id\":2,\"a.b\":1}\r",
	} {
		f.Add(seed, uint8(i*37))
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(1))
	}
	f.Fuzz(func(t *testing.T, text string, options uint8) {
		name, src, want := "u.csv", spec.Source{}, source.Want{}
		for bit, set := range []func(){
			func() { name = "u.json" }, func() { want = byID }, func() { want.Also = []string{"a.b"} },
			func() { src.Header.Names = []string{"id", "a"} }, func() { src.Header.Line = 2 }, func() { src.Decimal = "," }, func() { src.Dates = "month_first" },
		} {
			if options>>bit&1 == 1 {
				set()
			}
		}
		s := sourceOf(t, tree{name: text}, src, spec.Covers{})
		whole, wholeErr := load(t, s, want)
		s.ShardBytes = 1
		split, splitErr := load(t, s, want)
		if fmt.Sprint(whole, wholeErr) != fmt.Sprint(split, splitErr) || wholeErr != nil && strings.Contains(wholeErr.Error(), "changed during") {
			t.Fatalf("whole: %v, %v\nsplit: %v, %v", whole, wholeErr, split, splitErr)
		}
	})
}
