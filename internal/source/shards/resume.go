package shards

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"feeder/internal/fault"
)

// place is how far a scan has got.
type place struct {
	// input counts the inputs that have been read and verified.
	input int
	// plan is that of the next input, packed. It is empty until that input has been planned.
	plan []byte
	// shard is the first one with records left, and position that of the last record yielded.
	shard    int
	position int64
}

const placeHeader = 4 + 4 + 8

// encode is called for every page, so it only copies the plan.
func (p place) encode() []byte {
	data := make([]byte, 0, placeHeader+len(p.plan))
	data = binary.BigEndian.AppendUint32(data, uint32(p.input))
	data = binary.BigEndian.AppendUint32(data, uint32(p.shard))
	data = binary.BigEndian.AppendUint64(data, uint64(p.position))
	return append(data, p.plan...)
}

// decodePlace takes nothing for the start.
func decodePlace(data []byte, inputs int) (place, error) {
	if len(data) == 0 {
		return place{}, nil
	}
	if len(data) < placeHeader {
		return place{}, unreadable(io.ErrUnexpectedEOF)
	}
	if int(binary.BigEndian.Uint32(data)) >= inputs {
		return place{}, unreadable(errors.New("it is past the last input"))
	}
	return place{
		input:    int(binary.BigEndian.Uint32(data)),
		shard:    int(binary.BigEndian.Uint32(data[4:])),
		position: int64(binary.BigEndian.Uint64(data[8:])),
		plan:     bytes.Clone(data[placeHeader:]),
	}, nil
}

// Pack compresses v's JSON, which is mostly paths that differ in a few characters.
func Pack(v any) ([]byte, error) {
	var data bytes.Buffer
	w, _ := gzip.NewWriterLevel(&data, gzip.BestCompression)
	if err := json.NewEncoder(w).Encode(v); err != nil {
		return nil, err
	}
	err := w.Close()
	return data.Bytes(), err
}

// Unpack undoes Pack.
func Unpack(data []byte, v any) error {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(r)
	}
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		return unreadable(err)
	}
	return nil
}

// unreadable does not wrap the cause: it may be an io.EOF, which callers take for success.
func unreadable(cause error) error {
	return fault.BadInput.Errorf("the saved place in the files cannot be read (%s), so the scan must start again", cause.Error())
}
