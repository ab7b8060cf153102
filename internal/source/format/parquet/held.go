package parquet

import "github.com/parquet-go/parquet-go/format"

// heldPages is the most that a row group's columns may hold between them, to be read side by side. Tests lower it.
var heldPages int64 = 48 << 20

// heldBy estimates the memory that reading a chunk takes, of which its pages have at most limit.
func heldBy(chunk *format.ColumnMetaData, limit int64) int64 {
	var dictionary, pages int64
	if stored := chunk.DataPageOffset - chunk.DictionaryPageOffset; chunk.DictionaryPageOffset > 0 && stored > 0 {
		share := min(1, float64(stored)/float64(max(chunk.TotalCompressedSize, 1)))
		dictionary = int64(share * float64(chunk.TotalUncompressedSize))
	}
	// The writers that do not count their pages put a whole chunk into one.
	for _, stats := range chunk.EncodingStats {
		if stats.PageType != format.DictionaryPage {
			pages += int64(stats.Count)
		}
	}
	// However tightly it is stored, an entry is decoded to a level and at least an index.
	const levelBytes, indexBytes = 1, 4
	decoded := max(chunk.TotalUncompressedSize-dictionary, indexBytes*chunk.NumValues) + levelBytes*chunk.NumValues
	return min(dictionary+decoded/max(pages, 1), limit) + min(chunk.TotalCompressedSize, readBufferBytes)
}

// held estimates the memory that reading the schema's columns side by side takes.
func (r *reader) held(l *layout) (total int64) {
	chunks := l.footer.Metadata().RowGroups[r.group].Columns
	for _, c := range r.schema {
		e, ok := l.find(c.Name)
		if !ok || e.refusal != nil || e.rows != nil {
			continue
		}
		fields := e.parts
		if fields == nil {
			fields = []field{e.field}
		}
		for _, f := range fields {
			total += heldBy(&chunks[f.leaf.Index()].MetaData, r.spillOver(f.leaf.Index()))
		}
	}
	return total
}
