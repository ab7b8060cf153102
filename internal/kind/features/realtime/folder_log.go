package realtime

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"feeder/internal/kind/features"
	"feeder/internal/source"
)

const (
	// allFolders is the part that holds the folders' watermark and their marks.
	allFolders   = "folders"
	folderPrefix = "folder "
)

func folderPart(in source.Input) string {
	return folderPrefix + strconv.FormatInt(in.Partition.Unix(), 10)
}

// A folderLog says which partitions the store holds. Each gets a rising offset when it is applied,
// so one mark vouches for all that came before it.
type folderLog struct {
	*Writer
	trail features.Trail
	mark  features.Mark
	done  map[string]features.Progress
}

// openFolderLog leaves out the partitions that some shard has lost.
func (w *Writer) openFolderLog(ctx context.Context, p *plan) (*folderLog, error) {
	all, err := w.Store.Progress(ctx)
	if err != nil {
		return nil, err
	}
	l := &folderLog{Writer: w, trail: features.NewTrail(allFolders), done: map[string]features.Progress{}}
	if l.mark, err = w.Store.OpenTrail(ctx, l.trail); err != nil {
		return nil, err
	}
	whole := all[allFolders]
	delete(all, allFolders)
	intact := whole.Epoch != "" && whole.Epoch == l.mark.Epoch
	others := map[string]features.Progress{}
	for part, progress := range all {
		predatesMarks := whole.Epoch == "" && progress.Epoch == ""
		marked := progress.Epoch != "" && progress.Epoch == l.mark.Epoch && progress.Offset <= l.mark.Offsets[allFolders]
		switch {
		case !strings.HasPrefix(part, folderPrefix):
			others[part] = progress
		case marked || predatesMarks:
			l.done[part] = progress
			delete(all, part)
		default:
			intact = false
		}
	}
	if err := w.noteOtherSources(ctx, p, others); err != nil {
		return nil, err
	}
	l.mark.Newest = whole.Newest
	if !intact {
		if err := l.renew(ctx); err != nil {
			return nil, err
		}
	}
	return l, l.save(ctx, slices.Collect(maps.Keys(all))...)
}

// renew starts an epoch, so that no later mark can vouch for a partition that was lost.
func (l *folderLog) renew(ctx context.Context) error {
	l.mark.Epoch, l.mark.Offsets = rand.Text(), map[string]int64{allFolders: 0}
	for part, progress := range l.done {
		progress.Epoch, progress.Offset = l.mark.Epoch, 0
		if err := l.Store.SaveProgress(ctx, part, progress); err != nil {
			return err
		}
	}
	return nil
}

// save stores the mark and the watermark, and forgets some parts.
func (l *folderLog) save(ctx context.Context, drop ...string) error {
	if err := l.setMark(ctx, l.trail, l.mark); err != nil {
		return err
	}
	return l.Store.SaveProgress(ctx, allFolders, features.Progress{Epoch: l.mark.Epoch, Newest: l.mark.Newest}, drop...)
}

// add notes a partition that has been applied on the trail.
func (l *folderLog) add(ctx context.Context, in source.Input, columns []string, watermark time.Time) error {
	// Going by the clock keeps an offset that only some shards have stored from being used again.
	offset := max(l.mark.Offsets[allFolders]+1, time.Now().UnixMicro())
	l.mark.Offsets, l.mark.Newest = map[string]int64{allFolders: offset}, watermark
	if err := l.save(ctx); err != nil {
		return err
	}
	part := folderPart(in)
	l.done[part] = features.Progress{Offset: offset, Epoch: l.mark.Epoch, Stamp: in.Stamp, Columns: columns}
	return l.Store.SaveProgress(ctx, part, l.done[part])
}

// readAgain makes every partition due. It returns once no failover can undo that.
func (l *folderLog) readAgain(ctx context.Context) error {
	for part, progress := range l.done {
		if len(progress.Columns) == 0 {
			continue
		}
		progress.Columns = nil
		l.done[part] = progress
		if err := l.Store.SaveProgress(ctx, part, progress); err != nil {
			return err
		}
	}
	return l.Store.AwaitReplicas(ctx)
}

// keepOnly forgets all other partitions.
func (l *folderLog) keepOnly(ctx context.Context, inputs []source.Input) error {
	gone := maps.Clone(l.done)
	for _, in := range inputs {
		delete(gone, folderPart(in))
	}
	if len(gone) == 0 {
		return nil
	}
	for part := range gone {
		delete(l.done, part)
	}
	return l.save(ctx, slices.Collect(maps.Keys(gone))...)
}
