package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

const (
	// Nearly every copy reaches back no further than snappyHistory.
	snappyHistory = 64 << 10
	// snappyHead is the most bytes that an element has before its literal.
	snappyHead = 5
)

var errSnappy = errors.New("a page is not valid snappy")

// unsnapper expands one snappy block in flat memory, which the libraries cannot do.
type unsnapper struct {
	in  *bufio.Reader
	out *scratch
	// window is the end of what has been expanded. Out has its first written bytes.
	window  []byte
	written int
}

func unsnap(out *scratch, in *bufio.Reader) error {
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return errSnappy
	}
	start := out.size
	u := unsnapper{in: in, out: out, window: make([]byte, 0, min(size, 6*snappyHistory))}
	for {
		head, _ := in.Peek(snappyHead) // the file keeps any failure to read it
		if len(head) == 0 {
			break
		}
		if err := u.element(head); err != nil {
			return err
		}
	}
	if err := u.flush(); err != nil {
		return err
	}
	if uint64(out.size-start) != size {
		return errSnappy
	}
	return nil
}

// element expands the literal or the copy that starts with head.
func (u *unsnapper) element(head []byte) error {
	const literal, shortCopy, usualCopy, longCopy = 0, 1, 2, 3
	kind, length := head[0]&3, int64(head[0]>>2)+1
	extra := [...]int{literal: max(0, int(length)-60), shortCopy: 1, usualCopy: 2, longCopy: 4}[kind]
	if len(head) <= extra {
		return errSnappy
	}
	var number int64
	for i := extra; i > 0; i-- {
		number = number<<8 | int64(head[i])
	}
	_, _ = u.in.Discard(1 + extra) // they are buffered
	switch {
	case kind == literal && extra > 0:
		return u.literal(number + 1)
	case kind == literal:
		return u.literal(length)
	case kind == shortCopy:
		return u.repeat(int64(head[0]>>5)<<8|number, int(head[0]>>2&7)+4)
	default:
		return u.repeat(number, int(length))
	}
}

func (u *unsnapper) literal(length int64) error {
	for length > 0 {
		some, err := u.in.Peek(int(min(length, int64(u.in.Size()))))
		if err != nil {
			return errSnappy
		}
		u.window = append(u.window, some...)
		_, _ = u.in.Discard(len(some))
		length -= int64(len(some))
		if err := u.makeRoom(); err != nil {
			return err
		}
	}
	return nil
}

// repeat copies from so far back. The copy may overlap its own output.
func (u *unsnapper) repeat(back int64, length int) error {
	if back == 0 {
		return errSnappy
	}
	if back > int64(len(u.window)) {
		return u.repeatFar(back, length)
	}
	from := len(u.window) - int(back)
	for end := len(u.window) + length; len(u.window) < end; {
		u.window = append(u.window, u.window[from:min(len(u.window), from+end-len(u.window))]...)
	}
	return u.makeRoom()
}

func (u *unsnapper) repeatFar(back int64, length int) error {
	from := u.out.size + int64(len(u.window)-u.written) - back
	if u.written == 0 || from < 0 {
		return errSnappy
	}
	u.window = append(u.window, make([]byte, length)...)
	if _, err := io.ReadFull(u.out.section(from, int64(length)), u.window[len(u.window)-length:]); err != nil {
		return err
	}
	return u.makeRoom()
}

func (u *unsnapper) makeRoom() error {
	if len(u.window) < 4*snappyHistory {
		return nil
	}
	return u.flush()
}

func (u *unsnapper) flush() error {
	_, err := u.out.Write(u.window[u.written:])
	u.written = copy(u.window, u.window[max(0, len(u.window)-snappyHistory):])
	u.window = u.window[:u.written]
	return err
}
