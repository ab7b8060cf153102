package parquet

import (
	"sync"

	"feeder/internal/source/format/table"
)

// lastFooter keeps the layout of the part that was opened last. A footer describes every row group, so
// decoding it for each would take the square of their number. Opening a part proves that it has not changed.
type lastFooter struct {
	mu     sync.Mutex
	part   int
	layout *layout
}

// of returns a layout that readers share. They read pages from their own file, never through the layout.
func (f *lastFooter) of(part int, file *table.File) (*layout, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.layout == nil || f.part != part {
		l, err := openLayout(file)
		if err != nil {
			return nil, err
		}
		f.part, f.layout = part, l
	}
	return f.layout, nil
}
