package file

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// input describes a ready candidate.
func (s *Source) input(ctx context.Context, c candidate) (source.Input, error) {
	// The search has looked above the wildcards, and listing the parts looks at the input's own folders.
	if err := s.refuseTablesAbove(ctx, filepath.Dir(c.path), c.depth()-1); err != nil {
		return source.Input{}, err
	}
	in, err := s.snapshot(ctx, c.match)
	if err != nil {
		return source.Input{}, err
	}
	if err := s.refuseIcebergData(in); err != nil {
		return source.Input{}, err
	}
	if c.info.Dir || c.export != nil {
		if err := s.refuseMissingShards(in); err != nil {
			return source.Input{}, err
		}
	}
	in.Covers = in.Manifest.CoversUntil
	if c.time.Dated() {
		in.Partition = s.calendar.Start(c.time)
		if in.Covers.IsZero() && s.calendar.Covers.Column == "" {
			in.Covers = s.calendar.Covered(c.time)
		}
	}
	return in, nil
}

// snapshot looks for the marker last, since a job that overwrites a directory may have started meanwhile.
func (s *Source) snapshot(ctx context.Context, m match) (source.Input, error) {
	in := source.Input{Name: s.Files.Name(m.path), Path: m.path}
	err := s.listParts(ctx, &in, m)
	switch {
	case err != nil:
	case m.info.Dir:
		in.Manifest, err = s.readManifest(ctx, m.path)
	case m.export != nil:
		in.Manifest, err = s.readManifestBeside(ctx, m)
	}
	if m.info.Dir && s.spec.Marker != "" {
		marker, found, err := s.stat(ctx, filepath.Join(m.path, s.spec.Marker))
		if err != nil {
			return source.Input{}, err
		}
		if !found {
			return source.Input{}, s.notReady(m)
		}
		in.ReadyAt = marker.Modified
	}
	if err != nil {
		return source.Input{}, err
	}
	if in.ReadyAt.IsZero() {
		in.ReadyAt = m.info.Modified
	}
	hash := xxh3.New()
	if err := json.NewEncoder(hash).Encode(source.Input{Path: in.Path, Parts: in.Parts, Manifest: in.Manifest}); err != nil {
		return source.Input{}, fault.BadInput.Errorf("%s: %w", in.Name, err)
	}
	in.Stamp = fmt.Sprintf("%x", hash.Sum128().Bytes())
	return in, nil
}

// revisit takes another snapshot of an input that was ready.
func (s *Source) revisit(ctx context.Context, name, path string) (source.Input, error) {
	info, found, err := s.stat(ctx, path)
	m := match{path: path, info: info}
	if err == nil && !found {
		m, found, err = s.relistExport(ctx, path)
	}
	if err != nil {
		return source.Input{}, err
	}
	if !found {
		return source.Input{}, table.Changed(name, "was removed")
	}
	in, err := s.snapshot(ctx, m)
	if fault.KindOf(err) != fault.NotReady {
		return in, err
	}
	if marked, _ := s.ready(ctx, m); marked {
		return source.Input{}, table.Changed(name, "changed")
	}
	return source.Input{}, table.Changed(name, "lost its "+s.spec.Marker)
}

// Verify implements source.Source.
func (s *Source) Verify(ctx context.Context, in source.Input) error {
	now, err := s.revisit(ctx, in.Name, in.Path)
	if err != nil || now.Stamp == in.Stamp {
		return err
	}
	stamps := make(map[string]string, len(now.Parts))
	for _, part := range now.Parts {
		stamps[part.Path] = part.Stamp
	}
	for _, part := range in.Parts {
		if stamp, ok := stamps[part.Path]; !ok {
			return table.Changed(s.Files.Name(part.Path), "was removed")
		} else if stamp != part.Stamp {
			return table.Changed(s.Files.Name(part.Path), "changed")
		}
		delete(stamps, part.Path)
	}
	for _, part := range now.Parts {
		if _, ok := stamps[part.Path]; ok {
			return table.Changed(s.Files.Name(part.Path), "was added")
		}
	}
	return table.Changed(s.Files.Name(filepath.Join(in.Path, manifestName)), "changed")
}
