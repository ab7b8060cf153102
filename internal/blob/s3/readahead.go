package s3

import (
	"io"
	"slices"
	"sync"
)

const (
	// A read that goes on where a window ends gets one twice as large, up to maxWindow.
	maxWindow = 4 << 20
	// maxHeld bounds the windows of one file. Parquet has one for each column that is read.
	maxHeld    = 32 << 20
	maxWindows = 1024
)

// readAhead turns many small reads into few requests. It fetches at most about twice what is read.
type readAhead struct {
	size  int64
	fetch func(p []byte, offset int64) error

	mu sync.Mutex
	// windows has the one that was fetched last at its end.
	windows []window
	held    int
}

type window struct {
	start int64
	data  []byte
}

func (w window) end() int64 { return w.start + int64(len(w.data)) }

func (r *readAhead) ReadAt(p []byte, offset int64) (n int, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for n < len(p) {
		at := offset + int64(n)
		if at >= r.size {
			return n, io.EOF
		}
		w, err := r.windowAt(at, len(p)-n)
		if err != nil {
			return n, err
		}
		n += copy(p[n:], w.data[at-w.start:])
	}
	return n, nil
}

func (r *readAhead) windowAt(at int64, need int) (window, error) {
	if i := slices.IndexFunc(r.windows, func(w window) bool { return w.start <= at && at < w.end() }); i >= 0 {
		return r.windows[i], nil
	}
	size := need
	if i := slices.IndexFunc(r.windows, func(w window) bool { return w.end() == at }); i >= 0 {
		size = max(need, min(2*len(r.windows[i].data), maxHeld/2/len(r.windows)))
		r.drop(i)
	}
	w := window{start: at, data: make([]byte, min(int64(min(size, maxWindow)), r.size-at))}
	if err := r.fetch(w.data, at); err != nil {
		return w, err
	}
	r.windows, r.held = append(r.windows, w), r.held+len(w.data)
	for r.held > maxHeld || len(r.windows) > maxWindows {
		r.drop(0)
	}
	return w, nil
}

func (r *readAhead) drop(i int) {
	r.held -= len(r.windows[i].data)
	r.windows = slices.Delete(r.windows, i, i+1)
}

func (*readAhead) Close() error { return nil }
