package disksort

import (
	"encoding/binary"
	"fmt"
	"os"
)

// maxSortedPayload bounds the memory of a chunk, which the sorter ends by its count of entries.
const maxSortedPayload = 2 << 10

// overflow keeps larger payloads in a file while their keys are sorted. Its zero value is ready.
type overflow struct {
	file *os.File
	size uint64
}

// park replaces a large payload with its offset and length in the file.
func (o *overflow) park(e *Entry) error {
	if len(e.Payload) <= maxSortedPayload {
		return nil
	}
	if err := o.write(e.Payload); err != nil {
		return fmt.Errorf("write a temporary file of the sort: %w", err)
	}
	length := uint64(len(e.Payload))
	e.Payload = binary.LittleEndian.AppendUint64(nil, o.size)
	e.Payload = binary.LittleEndian.AppendUint64(e.Payload, length)
	e.parked = true
	o.size += length
	return nil
}

func (o *overflow) write(payload []byte) (err error) {
	if o.file == nil {
		if o.file, err = os.CreateTemp("", "feeder-sort-"); err != nil {
			return err
		}
		// A file with no name does not outlast a worker that is killed.
		if err := os.Remove(o.file.Name()); err != nil {
			return err
		}
	}
	_, err = o.file.Write(payload)
	return err
}

// fetch undoes park.
func (o *overflow) fetch(e *Entry) error {
	if !e.parked {
		return nil
	}
	offset, length := binary.LittleEndian.Uint64(e.Payload), binary.LittleEndian.Uint64(e.Payload[8:])
	e.Payload, e.parked = make([]byte, length), false
	if _, err := o.file.ReadAt(e.Payload, int64(offset)); err != nil {
		return fmt.Errorf("read a temporary file of the sort: %w", err)
	}
	return nil
}

func (o *overflow) close() {
	if o.file != nil {
		_ = o.file.Close()
	}
}
