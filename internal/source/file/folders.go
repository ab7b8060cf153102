package file

import (
	"context"
	"hash/crc32"
	"time"

	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// folders lists the change folders of one scan. It is laid out by column, which packs to a few bytes a folder.
type folders struct {
	// Names are relative to the source's root where they are under it.
	Names []string `json:"names"`
	// Steps are the seconds from the previous folder's time, and for the first from the epoch.
	Steps []int64 `json:"steps"`
	// Sums abridge the inputs' stamps. A change that one misses is still found by the next scan.
	Sums []uint32 `json:"sums"`

	last int64
}

func (f *folders) add(in source.Input) {
	f.Names = append(f.Names, in.Name)
	f.Steps, f.last = append(f.Steps, in.Partition.Unix()-f.last), in.Partition.Unix()
	f.Sums = append(f.Sums, stampSum(in))
}

func (f *folders) time(i int) time.Time {
	var seconds int64
	for _, step := range f.Steps[:i+1] {
		seconds += step
	}
	return time.Unix(seconds, 0).UTC()
}

func stampSum(in source.Input) uint32 { return crc32.ChecksumIEEE([]byte(in.Stamp)) }

// reopen lists the parts of the ith folder, and fails if they are not those that Head saw.
func (s *Source) reopen(ctx context.Context, f folders, i int) (source.Input, error) {
	name := f.Names[i]
	in, err := s.revisit(ctx, name, s.Files.Path(name))
	if err != nil {
		return source.Input{}, err
	}
	if stampSum(in) != f.Sums[i] {
		return source.Input{}, table.Changed(name, "changed")
	}
	in.Partition = f.time(i)
	return in, nil
}
