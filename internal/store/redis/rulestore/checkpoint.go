package rulestore

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"feeder/internal/kind/rule"
)

const (
	fileFormat = 1
	sumLayout  = "%016x\n"
	sumBytes   = 17
)

var errDamaged = errors.New("the file is damaged")

// checkpoint is a follower's state. Its file has JSON lines, the heading first, and then a checksum of them.
type checkpoint struct {
	heading
	lines []line
}

type heading struct {
	Format int `json:"format"`
	// Store is a key of the store, which names its site and pipeline.
	Store       string        `json:"store"`
	ReadAt      time.Time     `json:"read_at"`
	ConfirmedAt time.Time     `json:"confirmed_at"`
	Lag         time.Duration `json:"lag,omitempty"`
	Covers      time.Time     `json:"covers,omitzero"`
	CaughtUp    int64         `json:"caught_up,omitempty"`
	Epoch       string        `json:"epoch"`
	Revision    int64         `json:"revision"`
	Reconciled  int64         `json:"reconciled"`
	Diverged    bool          `json:"diverged"`
}

// line is a rule, or a tombstone.
type line struct {
	ID    string     `json:"id"`
	Entry entry      `json:"entry"`
	Rule  *rule.Rule `json:"rule,omitempty"`
}

func (c checkpoint) write(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	sum := xxh3.New()
	buffer := bufio.NewWriterSize(io.MultiWriter(file, sum), 1<<16)
	encoder := json.NewEncoder(buffer)
	if err := encoder.Encode(c.heading); err != nil {
		return err
	}
	for i := range c.lines {
		if err := encoder.Encode(&c.lines[i]); err != nil {
			return err
		}
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(file, sumLayout, sum.Sum64()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// replace writes the file. If it cannot, and the file lacks a takedown, it removes the file, so that
// no restart lifts that takedown. On a full disk, that may also make room for the new one.
func (c checkpoint) replace(path string) error {
	err := c.write(path)
	if err == nil || !c.blocksMoreThan(path) {
		return err
	}
	if removeErr := os.Remove(path); removeErr != nil {
		return errors.Join(err, removeErr)
	}
	return c.write(path)
}

func (c checkpoint) blocksMoreThan(path string) bool {
	old, err := readCheckpoint(path, c.Store)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	saved := make(map[string]int64, len(old.lines))
	for _, l := range old.lines {
		saved[l.ID] = l.Entry.weight()
	}
	return slices.ContainsFunc(c.lines, func(l line) bool {
		return l.Rule != nil && l.Rule.IsTakedown() && saved[l.ID] != l.Entry.weight()
	})
}

// loadCheckpoint refuses a file that replace could have neither written nor removed.
func loadCheckpoint(path, store string) (checkpoint, error) {
	c, err := readCheckpoint(path, store)
	if err != nil {
		return c, err
	}
	if err := unix.Access(filepath.Dir(path), unix.W_OK); err != nil {
		return c, fmt.Errorf("the rules may be out of date, because their directory cannot be written to: %w", err)
	}
	return c, nil
}

// readHeading does not check the file.
func readHeading(path string) (h heading, err error) {
	file, err := os.Open(path)
	if err != nil {
		return h, err
	}
	defer file.Close()
	err = json.NewDecoder(file).Decode(&h)
	return h, err
}

func readCheckpoint(path, store string) (c checkpoint, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	body := data[:max(len(data)-sumBytes, 0)]
	decoder := json.NewDecoder(bytes.NewReader(body))
	switch err := decoder.Decode(&c.heading); {
	case c.Format > fileFormat:
		return c, fmt.Errorf("the file has format %d, and this release reads %d", c.Format, fileFormat)
	case err != nil || string(data[len(body):]) != fmt.Sprintf(sumLayout, xxh3.Hash(body)):
		return c, errDamaged
	case c.Store != store:
		return c, errors.New("the file has the rules of another site or pipeline")
	}
	for decoder.More() {
		var l line
		if decoder.Decode(&l) != nil || len(l.Entry) != writtenEnd || l.Entry.isLive() != (l.Rule != nil) {
			return c, errDamaged
		}
		c.lines = append(c.lines, l)
	}
	return c, nil
}
