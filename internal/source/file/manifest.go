package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

const (
	manifestName     = "_MANIFEST.json"
	maxManifestBytes = 16 << 20
)

func (s *Source) readManifest(ctx context.Context, dir string) (source.Manifest, error) {
	path := filepath.Join(dir, manifestName)
	info, found, err := s.stat(ctx, path)
	if !found {
		return source.Manifest{}, err
	}
	if !info.Regular || info.Size > maxManifestBytes {
		return source.Manifest{}, fault.BadInput.Errorf("%s is not a regular file of at most %d MiB", s.Files.Name(path), maxManifestBytes>>20)
	}
	var data []byte
	err = s.Files.Visit(ctx, source.Part{Path: path, Size: info.Size, Stamp: info.Stamp}, nil, func(file *table.File) (err error) {
		data, err = io.ReadAll(transform.NewReader(io.NewSectionReader(file, 0, file.Size), unicode.BOMOverride(transform.Nop)))
		return err
	})
	if err != nil {
		return source.Manifest{}, err
	}
	manifest, err := parseManifest(data, s.calendar.Zone)
	if err != nil {
		return source.Manifest{}, fault.BadInput.Errorf("%s: %w", s.Files.Name(path), err)
	}
	return manifest, nil
}

// readManifestBeside takes the manifest of an export's folder, unless the folder has other data that it could be for.
func (s *Source) readManifestBeside(ctx context.Context, m match) (source.Manifest, error) {
	dir, name := filepath.Dir(m.path), filepath.Base(m.path)
	listed, err := s.list(ctx, dir)
	_, found := listed[manifestName]
	isOther := func(file string) bool { return !hidden(file) && file != s.spec.Marker && numberIn(name, file) == nil }
	if err != nil || !found || slices.ContainsFunc(listed.names(), isOther) {
		return source.Manifest{}, err
	}
	return s.readManifest(ctx, dir)
}

func parseManifest(data []byte, zone *time.Location) (source.Manifest, error) {
	var fields struct {
		CoversUntil  *string `json:"covers_until"`
		ArrivedUntil *string `json:"arrived_until"`
		Rows         *int64  `json:"rows"`
		Space        string  `json:"space"`
	}
	err := json.Unmarshal(data, &fields)
	switch wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); {
	case ok && wrong.Field == "rows", err == nil && fields.Rows != nil && *fields.Rows < 0:
		return source.Manifest{}, errors.New("rows must be a whole number, zero or more")
	case ok && wrong.Field != "":
		return source.Manifest{}, fmt.Errorf("%s must be a string, not a JSON %s", wrong.Field, wrong.Value)
	case ok:
		return source.Manifest{}, errors.New("not a JSON object")
	case err != nil:
		return source.Manifest{}, fmt.Errorf("not valid JSON: %w", err)
	}
	manifest := source.Manifest{Rows: fields.Rows, Space: fields.Space}
	if manifest.CoversUntil, err = manifestTime("covers_until", fields.CoversUntil, zone); err != nil {
		return source.Manifest{}, err
	}
	manifest.ArrivedUntil, err = manifestTime("arrived_until", fields.ArrivedUntil, zone)
	return manifest, err
}

func manifestTime(name string, text *string, zone *time.Location) (time.Time, error) {
	if text == nil {
		return time.Time{}, nil
	}
	v, err := record.Parse(*text, record.Timestamp, zone)
	if err != nil || v.IsNull() || isNumber(*text) {
		return time.Time{}, fmt.Errorf("%s %.80q is not a time such as 2026-03-01T00:00:00Z", name, *text)
	}
	return v.Time(), nil
}
