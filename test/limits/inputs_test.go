package limits

import (
	"archive/zip"
	"bufio"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
)

// file writes a file as a stream, because a child's peak memory starts from that of this process.
func (p project) file(name string, fill func(io.Writer)) string {
	path := filepath.Join(p.dir, name)
	check(p.T, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.Create(path)
	check(p.T, err)
	w := bufio.NewWriter(file)
	fill(w)
	check(p.T, w.Flush())
	check(p.T, file.Close())
	return features(name)
}

func (p project) text(name, text string) string {
	return p.file(name, func(w io.Writer) { fmt.Fprint(w, text) })
}

func features(name string) string { return "kind: features, key: id, source: {file: " + name + "}" }

// repeat stops early if the reader has gone.
func repeat(w io.Writer, text string, times int) {
	const step = 1 << 12
	block := []byte(strings.Repeat(text, step))
	for ; times > 0; times -= step {
		if _, err := w.Write(block[:len(text)*min(times, step)]); err != nil {
			return
		}
	}
}

func longKey(p project, limit int) string { return p.text("u.csv", "id,a\n"+letters(limit+1)+",1\n") }

func manyColumns(p project, limit int) string {
	return p.text("u.csv", "id,"+each("c%d")(limit)+"\n1,"+each("%d")(limit)+"\n")
}

func manyRules(p project, limit int) string {
	p.file("r.csv", func(w io.Writer) {
		fmt.Fprint(w, "id,updated_at,action,item\n")
		repeat(w, "r,2024-01-01,x,1\n", limit+1)
	})
	return "kind: rules, source: {file: r.csv}, values: {action: {x: ignore}}"
}

func longLine(p project, limit int) string {
	return p.file("u.csv", func(w io.Writer) {
		fmt.Fprint(w, "id,a\n1,")
		repeat(w, "x", limit)
	})
}

func longParquetRow(p project, limit int) string {
	type row struct {
		ID int64  `parquet:"id"`
		A  string `parquet:"a,plain"`
	}
	return p.file("u.parquet", func(w io.Writer) {
		check(p.T, parquet.Write(w, []row{{1, letters(limit + 1)}}, parquet.SkipPageBounds("a"), parquet.SkipPageStatistics("a")))
	})
}

func deepJSON(p project, limit int) string {
	return p.text("u.jsonl", `{"id":1}`+"\n"+`{"id":2,"a":`+strings.Repeat("[", limit)+strings.Repeat("]", limit)+"}\n")
}

func deepFolders(p project, limit int) string {
	p.text("u/"+strings.Repeat("d/", limit+1)+"0.csv", "id,a\n1,1\n")
	p.text("u/_SUCCESS", "")
	return features("u")
}

func besideAPart(name string) func(project, int) string {
	return func(p project, limit int) string {
		p.text("u/part-00000-tid-1-a.csv", "id,a\n1,1\n")
		p.text("u/_SUCCESS", "")
		p.text("u/"+name, "{")
		check(p.T, os.Truncate(filepath.Join(p.dir, "u", name), int64(limit)+1))
		return features("u")
	}
}

// swellingText expands to 4 GB, since a gzip file may be many in a row.
func swellingText(p project, _ int) string {
	pack := func(text string) string {
		var packed strings.Builder
		w := gzip.NewWriter(&packed)
		fmt.Fprint(w, text)
		check(p.T, w.Close())
		return packed.String()
	}
	return p.text("u.csv.gz", pack("id,a\n")+strings.Repeat(pack(strings.Repeat("1,"+letters(100_000)+"\n", 40)), 1000))
}

// wideWindow is a frame of one raw block, whose header asks for twice the limit, as `zstd --long=28` does.
func wideWindow(p project, _ int) string {
	const text, windowLog = "id,a\n1,1\n", 28
	return p.text("u.csv.zst", string([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3, byte(len(text)<<3 | 1), 0, 0})+text)
}

// avro writes one block of one record, whose id is 1. The rest of the record is a field of that type.
func (p project) avro(fieldType string, fill func(io.Writer)) string {
	const marker = "0123456789abcdef"
	sized := func(text string) string { return long(len(text)) + text }
	var block strings.Builder
	packer, err := flate.NewWriter(&block, flate.BestSpeed)
	check(p.T, err)
	fmt.Fprint(packer, long(1))
	fill(packer)
	check(p.T, packer.Close())
	schema := `{"type":"record","name":"R","fields":[{"name":"id","type":"long"},{"name":"a","type":` + fieldType + `}]}`
	header := "Obj\x01" + long(2) + sized("avro.schema") + sized(schema) + sized("avro.codec") + sized("deflate") + long(0) + marker
	return p.text("u.avro", header+long(1)+sized(block.String())+marker)
}

func long(n int) string { return string(binary.AppendVarint(nil, int64(n))) }

func largeBlock(p project, limit int) string {
	return p.avro(`"string"`, func(w io.Writer) {
		fmt.Fprint(w, long(limit))
		repeat(w, "x", limit)
	})
}

func manyValues(p project, limit int) string {
	return p.avro(`{"type":"array","items":"long"}`, func(w io.Writer) {
		fmt.Fprint(w, long(limit+1))
		repeat(w, long(1), limit+1)
		fmt.Fprint(w, long(0))
	})
}

func deepRecord(p project, _ int) string {
	return p.avro(`["null","R"]`, func(w io.Writer) {
		repeat(w, long(1)+long(1), 1_000_000)
		fmt.Fprint(w, long(0))
	})
}

// workbook writes a workbook in which replace makes one of the parts.
func (p project) workbook(part string, replace func(*zip.Writer)) string {
	book := excelize.NewFile()
	check(p.T, book.SetSheetRow("Sheet1", "A1", &[]string{"id", "a"}))
	packed, err := book.WriteToBuffer()
	check(p.T, err)
	parts, err := zip.NewReader(strings.NewReader(packed.String()), int64(packed.Len()))
	check(p.T, err)
	return p.file("u.xlsx", func(w io.Writer) {
		out := zip.NewWriter(w)
		for _, other := range parts.File {
			if other.Name != part {
				check(p.T, out.Copy(other))
			}
		}
		replace(out)
		check(p.T, out.Close())
	})
}

// largePart only states its size, so the refusal must come before the part is read.
func largePart(name string) func(project, int) string {
	return func(p project, limit int) string {
		return p.workbook(name, func(out *zip.Writer) {
			_, err := out.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: uint64(limit) + 1})
			check(p.T, err)
		})
	}
}

func longSheetRow(p project, limit int) string {
	const name = "xl/worksheets/sheet1.xml"
	return p.workbook(name, func(out *zip.Writer) {
		w, err := out.Create(name)
		check(p.T, err)
		fmt.Fprint(w, `<worksheet><sheetData><row><c t="inlineStr"><is><t>id</t></is></c></row><row><c t="inlineStr"><is><t>`)
		repeat(w, "x", 2*limit)
		fmt.Fprint(w, `</t></is></c></row></sheetData></worksheet>`)
	})
}

func (p project) api(answer http.HandlerFunc) string {
	server := httptest.NewServer(answer)
	p.Cleanup(server.Close)
	return fmt.Sprintf("kind: features, key: id, source: {http: %q, items: data, paging: {token: next, param: page}}", server.URL)
}

func endlessAnswer(p project, limit int) string {
	return p.api(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[`)
		repeat(w, `{"id":1},`, 1000*limit)
	})
}

func manyRecords(p project, limit int) string {
	return p.api(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[`)
		repeat(w, `{"id":1},`, limit)
		fmt.Fprint(w, `{"id":1}]}`)
	})
}

// manyCells has one wide record, and so every other has as many values, which are null.
func manyCells(p project, limit int) string {
	const columns = 1000
	return p.api(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[`)
		repeat(w, `{"id":1},`, 10*limit/columns)
		fmt.Fprintf(w, `{"id":1,%s}]}`, each(`"c%d":1`)(columns))
	})
}

func longToken(p project, limit int) string {
	return p.api(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data":[{"id":1}],"next":%q}`, letters(limit+1))
	})
}

func endlessRedirects(p project, _ int) string {
	return p.api(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/again", http.StatusFound) })
}

func endlessEmptyPages(p project, _ int) string {
	return p.api(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"data":[],"next":"x%s"}`, r.FormValue("page"))
	})
}
