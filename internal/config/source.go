package config

import (
	"fmt"
	"maps"
	"slices"

	"feeder/internal/config/keys"
	"feeder/internal/spec"
)

func (d *draft) readSource(v value) {
	if v.n.shape != nothing && !v.is(mapping, "a mapping such as "+v.desc.Example) {
		d.modeHidden = true
		return
	}
	types := spec.SourceTypes()
	named := slices.DeleteFunc(slices.Clone(types), func(t spec.SourceType) bool { return v.n.index(string(t)) < 0 })
	if len(named) == 1 {
		d.origin = named[0]
	}
	own := readers{"mode": d.readMode, "database": d.readDatabaseURL, "http": d.readHTTPURL, "headers": d.readHeaders, "paging": d.readPaging}
	if d.spec.Kind == spec.Rules {
		maps.Copy(own, mappingReaders(&d.spec.Rules.Snapshot))
	}
	s := &d.spec.Source
	f := v.mapping(s, own, d.otherSourcesKeys())
	misspelt := slices.ContainsFunc(types, func(t spec.SourceType) bool { return f.misspelt(string(t)) })
	switch {
	case len(named) > 1:
		v.fail("set one of %s, not %s", series(types, "and"), series(named, "and"))
	case len(named) == 0 && v.n.index("kafka") < 0 && !misspelt:
		v.fail("say where the data is, as in `file: users.csv`, `database: URL` or `http: URL`")
	case d.origin == spec.DatabaseSource:
		checkDatabase(v, f)
	}
	if d.origin == spec.FileSource {
		checkFile(*s, f)
		s.Root = v.r.dir
	} else {
		s.Marker = ""
	}
}

// otherSourcesKeys refuses the keys of the other types of source, once the type is clear.
func (d *draft) otherSourcesKeys() refusals {
	if d.origin == "" {
		return nil
	}
	refused := refusals{}
	for _, t := range spec.SourceTypes() {
		for _, k := range keys.Group(string(t)) {
			if k.For(d.spec.Kind) && keys.Find(keys.Group(string(d.origin)), k.Name, "") == nil {
				refused[k.Name] = fmt.Sprintf("applies only to %s sources, not to %s", t, d.origin)
			}
		}
	}
	if d.origin != spec.FileSource {
		refused["mode"] = d.onlyFilesHaveModes()
	}
	return refused
}

func (d *draft) onlyFilesHaveModes() string {
	return fmt.Sprintf("applies only to file sources, not to %s (a tags pipeline reads only changes when it has a `cursor`)", d.origin)
}

// readMode serves both places where mode may stand: in the source, and beside it.
func (d *draft) readMode(v value) {
	mode, ok := v.word()
	switch incremental := mode == "incremental"; {
	case !ok:
		d.modeHidden = true
	case d.mode != nil && incremental != d.spec.Source.Incremental:
		v.fail("differs from the mode on line %d: keep one of them", d.mode.at.line)
		d.modeHidden = true
	default:
		d.mode, d.spec.Source.Incremental = &v, incremental
	}
}

// checkSource holds the source against the rest of the pipeline.
func (d *draft) checkSource(f found) {
	s, source, covers := d.spec.Source, f.under("source"), f.under("covers")
	remote := d.origin != "" && d.origin != spec.FileSource
	switch {
	case d.mode == nil || d.modeHidden:
	case remote:
		d.mode.fail("%s", d.onlyFilesHaveModes())
	case !s.Incremental:
	case !d.isTags():
		d.mode.fail("incremental %s, which publishes whole versions", onlyFor(d.spec.Kind, spec.Tags))
	case s.File != "" && !hasWildcard(s):
		d.mode.fail("incremental needs a wildcard that matches the partitions, as in `file: lake/changes/dt=*`")
	}
	if remote && f.has("covers") {
		if d.isTags() {
			f["covers"].fail("applies only to file sources: with %s, the cursor tells what is covered", d.origin)
		} else {
			for _, key := range covers.among("partition", "through", "period", "lag", "zone") {
				covers[key].fail("applies only to file sources, not to %s", d.origin)
			}
		}
	}
	if source.has("since") && !d.isTags() {
		source["since"].warn("is never sent: a %s pipeline reads everything", d.spec.Kind)
	}
}
