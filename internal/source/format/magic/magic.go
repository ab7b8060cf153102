// Package magic tells what a file is from its first bytes.
package magic

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
)

// HeadBytes is how much of a file Of needs.
const HeadBytes = 512

// Kind is a kind of file. The zero Kind is text, or nothing known.
type Kind struct {
	// Name completes the phrase "the file is".
	Name string
	// Instead says what to do with a file that Feeder cannot read. It is empty for the others.
	Instead string
}

// The kinds that Feeder reads.
var (
	Parquet = Kind{Name: "Parquet"}
	Avro    = Kind{Name: "Avro"}
	Zip     = Kind{Name: "an .xlsx workbook or another zip archive"}
	Gzip    = Kind{Name: "compressed with gzip"}
	Zstd    = Kind{Name: "compressed with zstd"}
)

const (
	hadoopText = "have its writer use gzip or zstd, or decompress it with `hadoop fs -text`"
	convert    = "convert it to Parquet, as in pyarrow.parquet.write_table("
	asParquet  = "have its writer store it as Parquet"
)

var (
	orc     = Kind{"ORC", convert + `pyarrow.orc.read_table("part.orc"), "part.parquet")`}
	feather = Kind{"Arrow IPC (Feather)", convert + `pyarrow.feather.read_table("data.feather"), "data.parquet")`}
	stream  = Kind{"an Arrow IPC stream", convert + `pyarrow.ipc.open_stream("data.arrows").read_all(), "data.parquet")`}
	deflate = Kind{"compressed with deflate", hadoopText}
	snappy  = Kind{"compressed with Snappy", hadoopText}
	lzo     = Kind{"compressed with LZO", hadoopText}
	tar     = Kind{"a tar archive", "unpack it with `tar -xf`"}
)

var signatures = []struct {
	prefix string
	kind   Kind
}{
	{"PAR1", Parquet},
	{"Obj\x01", Avro},
	{"PK\x03\x04", Zip},
	{"\x1f\x8b", Gzip},
	{"\x28\xb5\x2f\xfd", Zstd},
	{"\x50\x2a\x4d\x18", Zstd}, // pzstd starts with a skippable frame
	{"ORC", orc},
	{"PARE", Kind{"encrypted Parquet", "have its writer store it without encryption"}},
	{"ARROW1", feather},
	{"FEA1", feather},
	{"\xff\xff\xff\xff", stream},
	{"BZh", Kind{"compressed with bzip2", "decompress it with `bzip2 -d`, or have its writer use gzip or zstd"}},
	{"\xfd7zXZ\x00", Kind{"compressed with xz", "decompress it with `xz -d`, or have its writer use gzip or zstd"}},
	{"\x04\x22\x4d\x18", Kind{"compressed with LZ4", "decompress it with `lz4 -d`, or have its writer use gzip or zstd"}},
	{"\xff\x06\x00\x00sNaPpY", Kind{snappy.Name, "have its writer use gzip or zstd"}},
	{"\x89LZO", lzo},
	{"\x78\x9c", deflate},
	{"\x78\xda", deflate},
	{"7z\xbc\xaf\x27\x1c", Kind{"a 7z archive", "unpack it with `7z x`"}},
	{"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", Kind{"an old .xls workbook or one with a password", "save it as .xlsx or CSV, with no password"}},
	{"SEQ\x06", Kind{"a Hadoop SequenceFile", asParquet}},
	{"RCF\x01", Kind{"a Hive RCFile", asParquet}},
	{"SQLite format 3\x00", Kind{"an SQLite database", "export the table as CSV or Parquet"}},
	{"\x93NUMPY", Kind{"a NumPy array", "write it as Parquet, with a column for the key"}},
}

// unsigned are the codecs whose files, as Hadoop writes them, start with no sign of their own.
var unsigned = map[string]Kind{
	".snappy": snappy, ".deflate": deflate, ".lzo_deflate": lzo,
	".lz4": {"compressed with LZ4", hadoopText},
	".br":  {"compressed with Brotli", "decompress it with `brotli -d`, or have its writer use gzip or zstd"},
}

// Of returns the kind of a file that starts with head. A header such as ORCID or PAR1,PAR2 is text.
func Of(name string, head []byte) Kind {
	head = head[:min(len(head), HeadBytes)]
	if !slices.ContainsFunc(head, isBinary) {
		return Kind{}
	}
	for _, s := range signatures {
		if bytes.HasPrefix(head, []byte(s.prefix)) {
			return s.kind
		}
	}
	const tarMagicAt = 257
	if len(head) > tarMagicAt && bytes.HasPrefix(head[tarMagicAt:], []byte("ustar")) {
		return tar
	}
	return unsigned[strings.ToLower(filepath.Ext(name))]
}

// isBinary passes over white space, and over \x01 to \x03, which are Hive's separators.
func isBinary(b byte) bool {
	return b < ' ' && !strings.ContainsRune("\t\n\r\x01\x02\x03", rune(b))
}

// Refusal says why a file of this kind is not read, and what to do. It is for a kind that has an Instead.
func (k Kind) Refusal() string {
	return "is " + k.Name + ", which is not supported; " + k.Instead
}
