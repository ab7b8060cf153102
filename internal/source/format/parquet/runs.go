package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"math"
)

var errShortPage = errors.New("a page has fewer values than its header says")

// runs reads levels or dictionary indexes, in Parquet's hybrid of run lengths and bit packing.
// The library decodes only whole pages of them.
type runs struct {
	in    *bufio.Reader
	width int

	// left is how many more values the run has. Unless it is packed, they all equal value.
	left   int
	packed bool
	value  uint32
	// buffered counts the bits that have been read and not yet used.
	bits     uint64
	buffered int
}

// readRuns fills dst.
func readRuns[T byte | uint32](r *runs, dst []T) error {
	for len(dst) > 0 {
		if r.left == 0 && !r.begin() {
			return errShortPage
		}
		some := dst[:min(r.left, len(dst))]
		dst, r.left = dst[len(some):], r.left-len(some)
		for i := range some {
			if r.packed && !r.unpack(r.width) {
				return errShortPage
			}
			some[i] = T(r.value)
		}
	}
	return nil
}

func (r *runs) begin() bool {
	if r.width == 0 {
		r.left = math.MaxInt32
		return true
	}
	header, err := binary.ReadUvarint(r.in)
	if err != nil || header > math.MaxUint32 {
		return false
	}
	r.left, r.packed = int(header>>1), header&1 == 1
	if r.packed {
		r.left *= 8
		return true
	}
	return r.unpack((r.width + 7) / 8 * 8)
}

// unpack moves the next bits into value.
func (r *runs) unpack(width int) bool {
	for ; r.buffered < width; r.buffered += 8 {
		next, err := r.in.ReadByte()
		if err != nil {
			return false
		}
		r.bits |= uint64(next) << r.buffered
	}
	r.value = uint32(r.bits & (1<<width - 1))
	r.bits >>= width
	r.buffered -= width
	return true
}
