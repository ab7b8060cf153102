package growth

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hamba/avro/v2"
	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

// A source puts a table where a pipeline can read it, and returns the pipeline's `source`.
type source func(s *site, name string, t table) string

const rowGroupRows = 50_000

func (s *site) create(name string, fill func(io.Writer)) string {
	path := filepath.Join(s.dir, name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.Create(path)
	s.check(err)
	w := bufio.NewWriter(file)
	fill(w)
	s.check(w.Flush())
	s.check(file.Close())
	return "{file: " + name + "}"
}

func csvFile(s *site, name string, t table) string {
	return s.create(name+".csv", func(w io.Writer) {
		out := csv.NewWriter(w)
		s.check(out.Write(t.columns))
		cells := make([]string, len(t.columns))
		for i := range t.rows {
			for c, value := range t.row(i) {
				cells[c] = fmt.Sprint(value)
			}
			s.check(out.Write(cells))
		}
		out.Flush()
		s.check(out.Error())
	})
}

func jsonLines(s *site, name string, t table) string {
	return s.create(name+".jsonl", func(w io.Writer) {
		out := json.NewEncoder(w)
		for i := range t.rows {
			s.check(out.Encode(t.record(i)))
		}
	})
}

func parquetFile(s *site, name string, t table) string {
	return parquetInGroups(rowGroupRows)(s, name, t)
}

func parquetInGroups(rows int64) source {
	return func(s *site, name string, t table) string {
		return s.create(name+".parquet", func(w io.Writer) { s.writeParquet(w, t, rows) })
	}
}

func (s *site) writeParquet(w io.Writer, t table, groupRows int64) {
	group, places := parquet.Group{}, map[string]int{}
	for c, value := range t.row(0) {
		name := t.columns[c]
		places[name] = c
		switch value.(type) {
		case int:
			group[name] = parquet.Int(64)
		case string:
			group[name] = parquet.String()
		default:
			group[name] = parquet.List(parquet.Leaf(parquet.FloatType))
		}
	}
	schema := parquet.NewSchema("row", group)
	out := parquet.NewWriter(w, schema, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(groupRows))
	var row parquet.Row
	for i := range t.rows {
		values := t.row(i)
		row = row[:0]
		for leaf, path := range schema.Columns() {
			row = appendParquet(row, leaf, values[places[path[0]]])
		}
		_, err := out.WriteRows([]parquet.Row{row})
		s.check(err)
	}
	s.check(out.Close())
}

func appendParquet(row parquet.Row, leaf int, value any) parquet.Row {
	vector, isList := value.([]float32)
	if !isList {
		return append(row, parquet.ValueOf(value).Level(0, 0, leaf))
	}
	for d, element := range vector {
		row = append(row, parquet.FloatValue(element).Level(min(d, 1), 1, leaf))
	}
	return row
}

// inParts makes a folder of files with so many rows each.
func inParts(rows int, part source) source {
	return func(s *site, name string, t table) string {
		for from := 0; from < t.rows; from += rows {
			part(s, fmt.Sprintf("%s/part-%05d", name, from/rows), t.slice(from, min(from+rows, t.rows)))
		}
		s.write(name+"/_SUCCESS", "")
		return "{file: " + name + "}"
	}
}

func avroFile(s *site, name string, t table) string {
	const blockRows, marker = 1000, "0123456789abcdef"
	var fields []map[string]string
	for c, value := range t.row(0) {
		kind := "string"
		if _, isNumber := value.(int); isNumber {
			kind = "long"
		}
		fields = append(fields, map[string]string{"name": t.columns[c], "type": kind})
	}
	schemaText := s.encode(map[string]any{"type": "record", "name": "row", "fields": fields})
	schema := avro.MustParse(string(schemaText))
	return s.create(name+".avro", func(w io.Writer) {
		out := avro.NewWriter(w, 1<<16)
		_, _ = out.Write([]byte("Obj\x01")) // Flush reports errors
		out.WriteVal(avro.MustParse(`{"type": "map", "values": "bytes"}`), map[string][]byte{"avro.schema": schemaText})
		_, _ = out.Write([]byte(marker))
		for from := 0; from < t.rows; from += blockRows {
			block, to := avro.NewWriter(nil, 1<<16), min(from+blockRows, t.rows)
			for i := from; i < to; i++ {
				block.WriteVal(schema, t.record(i))
			}
			s.check(block.Error)
			out.WriteInt(int32(to - from))
			out.WriteBytes(block.Buffer())
			_, _ = out.Write([]byte(marker))
			s.check(out.Flush())
		}
	})
}

func workbook(s *site, name string, t table) string {
	book := excelize.NewFile()
	defer book.Close()
	sheet, err := book.NewStreamWriter("Sheet1")
	s.check(err)
	var header []any
	for _, column := range t.columns {
		header = append(header, column)
	}
	s.check(sheet.SetRow("A1", header))
	for i := range t.rows {
		s.check(sheet.SetRow(fmt.Sprint("A", i+2), t.row(i)))
	}
	s.check(sheet.Flush())
	return s.create(name+".xlsx", func(w io.Writer) { s.check(book.Write(w)) })
}

func objectStore(s *site, name string, t table) string {
	objects := stacktest.NewObjects(s.t)
	var content strings.Builder
	s.writeParquet(&content, t, rowGroupRows)
	objects.Put(name+".parquet", content.String())
	s.connections = append(s.connections, fmt.Sprintf("s3: {endpoint: %q, region: us-east-1, access_key: %s, secret_key: %s}",
		"http://"+objects.Address, stacktest.S3AccessKey, stacktest.S3SecretKey))
	return fmt.Sprintf("{file: %q}", objects.URL+"/"+name+".parquet")
}

// database makes the table's first column its primary key.
func database(service localstack.Service) source {
	const insertRows = 2000
	return func(s *site, name string, t table) string {
		url, db := stacktest.Database(s.t, service)
		execute := func(statement string) {
			_, err := db.ExecContext(s.ctx, statement)
			s.check(err)
		}
		var columns []string
		for c, value := range t.row(0) {
			kind := "text"
			if _, isNumber := value.(int); isNumber {
				kind = "bigint"
			}
			columns = append(columns, t.columns[c]+" "+kind)
		}
		execute(fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", name, strings.Join(columns, ", "), t.columns[0]))
		format := "(" + strings.TrimSuffix(strings.Repeat("'%v',", len(columns)), ",") + ")"
		for from := 0; from < t.rows; from += insertRows {
			var rows []string
			for i := from; i < min(from+insertRows, t.rows); i++ {
				rows = append(rows, fmt.Sprintf(format, t.row(i)...))
			}
			execute("INSERT INTO " + name + " VALUES " + strings.Join(rows, ","))
		}
		return fmt.Sprintf("{database: %q, table: %s}", url, name)
	}
}

func httpAPI(s *site, _ string, t table) string {
	const pageRows = 1000
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("from")) // the first page has none
		to := min(from+pageRows, t.rows)
		var records []any
		for i := from; i < to; i++ {
			records = append(records, t.record(i))
		}
		page := map[string]any{"data": records}
		if to < t.rows {
			page["next"] = strconv.Itoa(to)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(page) // the run fails if a page is cut short
	}))
	s.t.Cleanup(server.Close)
	return fmt.Sprintf("{http: %q, items: data, paging: {token: next, param: from}}", server.URL)
}
