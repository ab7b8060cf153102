package parquet

import (
	"runtime"
	"sync"
	"weak"

	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// manyShards is the number of row groups from which the tasks of a load share their footers.
const manyShards = 256

// A footer describes every row group, so decoding it for each would take the square of their number.
// Opening a part proves that it has not changed.
type footer struct {
	mu     sync.Mutex
	layout *layout
}

// decode returns a layout that readers share. They read pages from their own file, never through the layout.
func (f *footer) decode(file *table.File) (_ *layout, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.layout == nil {
		f.layout, err = openLayout(file)
	}
	return f.layout, err
}

// lastFooter keeps the footer of the part that was opened last.
type lastFooter struct {
	shared bool

	mu     sync.Mutex
	part   source.Part
	footer *footer
}

func (l *lastFooter) of(part source.Part) *footer {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.footer == nil || l.part != part {
		l.part, l.footer = part, new(footer)
		if l.shared {
			l.footer = footersInUse.of(part)
		}
	}
	return l.footer
}

// footersInUse lets the tasks that read one file side by side hold one copy of its footer. It keeps none alive.
var footersInUse = sharedFooters{byPart: map[source.Part]weak.Pointer[footer]{}}

type sharedFooters struct {
	mu     sync.Mutex
	byPart map[source.Part]weak.Pointer[footer]
}

func (s *sharedFooters) of(part source.Part) *footer {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.byPart[part].Value()
	if f == nil {
		f = new(footer)
		s.byPart[part] = weak.Make(f)
		runtime.AddCleanup(f, s.forget, part)
	}
	return f
}

func (s *sharedFooters) forget(part source.Part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byPart[part].Value() == nil {
		delete(s.byPart, part)
	}
}
