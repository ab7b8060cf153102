package file

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"feeder/internal/fault"
	"feeder/internal/source"
)

// A tableFormat keeps deleted rows in its data files, and only its log says which rows count.
type tableFormat struct {
	name string
	// log is the folder that the table's root has, and logFile matches a name in it that shows the format.
	log     string
	logFile *regexp.Regexp
	// export writes the table's current rows as plain Parquet.
	export string
}

const uuidPattern = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`

var (
	anyName = regexp.MustCompile(``)

	iceberg = tableFormat{
		name: "an Iceberg table", log: "metadata",
		// These are a table's metadata files, the pointer to the current one, manifest lists and manifests.
		logFile: regexp.MustCompile(`^(v\d+|\d+-` + uuidPattern + `)(\.gz)?\.metadata\.json(\.gz)?$|` +
			`^version-hint\.text$|^snap-\d+-.*\.avro$|` + uuidPattern + `-m\d+\.avro$`),
		export: `with pyiceberg, pyarrow.parquet.write_table(catalog.load_table("db.name").scan().to_arrow(), "export.parquet")`,
	}
	delta = tableFormat{
		name: "a Delta Lake table", log: "_delta_log", logFile: anyName,
		export: `with Spark, spark.read.format("delta").load(TABLE).write.parquet("export")`,
	}
	hudi = tableFormat{
		name: "a Hudi table", log: ".hoodie", logFile: anyName,
		export: `with Spark, spark.read.format("hudi").load(TABLE).write.parquet("export")`,
	}
	tableFormats = []tableFormat{iceberg, delta, hudi}

	icebergDataFile = regexp.MustCompile(`^\d{5}-\d+-` + uuidPattern + `[-\d]*\.parquet$`)
)

const (
	// hudiPartitionFile is in each folder of a Hudi table that holds data.
	hudiPartitionFile = ".hoodie_partition_metadata"
	// logSample is how many of a log's names are looked at. A folder that only shares its name may be huge.
	logSample = 100
)

func (f tableFormat) refusal(folder, relation string) error {
	return fault.Config.Errorf("%s %s %s, whose files include deleted rows. "+
		"Export the table's current rows to a place outside it, and read that: %s",
		folder, relation, f.name, f.export)
}

// refuseTablesAbove fails if path, or one of the folders above it, is the root of a table. It looks
// at no more than levels of them, and then along the whole of the path that links lead to.
func (s *Source) refuseTablesAbove(ctx context.Context, path string, levels int) error {
	for dir := path; levels > 0 && dir != filepath.Dir(dir); dir, levels = filepath.Dir(dir), levels-1 {
		for _, format := range tableFormats {
			if err := s.refuseTableRoot(ctx, dir, format); err != nil {
				return err
			}
		}
	}
	if target := s.linkTarget(path); target != path {
		return s.refuseTablesAbove(ctx, target, len(target))
	}
	return nil
}

// linkTarget returns path itself if it holds no link, or leads nowhere.
func (s *Source) linkTarget(path string) string {
	if s.Files.Scheme != "" {
		return path
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path
	}
	return target
}

// refuseTableRoot passes over a folder that it may not list, as credentials may be good for one prefix alone.
func (s *Source) refuseTableRoot(ctx context.Context, dir string, format tableFormat) error {
	log := filepath.Join(dir, format.log)
	names, err := s.Files.Store.ListSome(ctx, log, logSample)
	forbidden := errors.Is(err, fs.ErrPermission) || fault.KindOf(err) == fault.Config
	if err != nil && !forbidden && !errors.Is(err, fs.ErrNotExist) {
		return s.Files.StoreError(log, err)
	}
	if slices.ContainsFunc(names, format.logFile.MatchString) {
		return format.refusal(s.Files.Name(dir), "is")
	}
	return nil
}

// refuseTableFolder fails if a folder's names show it to be a table, or a part of one.
func (s *Source) refuseTableFolder(ctx context.Context, dir string, names []string) error {
	for _, format := range tableFormats {
		if !slices.Contains(names, format.log) {
			continue
		}
		if err := s.refuseTableRoot(ctx, dir, format); err != nil {
			return err
		}
	}
	if slices.Contains(names, hudiPartitionFile) || slices.Contains(names, hudiPartitionFile+".parquet") {
		return hudi.refusal(s.Files.Name(dir), "is part of")
	}
	return nil
}

// refuseIcebergData goes by the names of the parts, for a table whose metadata is elsewhere or may not be listed.
// A marker says that someone has vouched for the folder.
func (s *Source) refuseIcebergData(in source.Input) error {
	other := func(part source.Part) bool { return !icebergDataFile.MatchString(filepath.Base(part.Path)) }
	if s.spec.Marker != "" || len(in.Parts) < 2 || slices.ContainsFunc(in.Parts, other) {
		return nil
	}
	return iceberg.refusal(in.Name, "holds the data files of")
}
