package config

import (
	"slices"
	"strings"

	"feeder/internal/record"
)

func (d *draft) readIndexSettings(v value) {
	settings := map[string]string{}
	for _, entry := range v.entries("a mapping such as " + v.desc.Example) {
		name := strings.TrimPrefix(entry.key, "index.")
		switch _, twice := settings[name]; {
		case twice:
			entry.fail("this setting is given twice, with and without `index.`")
		case name == "mapping.coerce":
			entry.fail("Feeder keeps this off, so that no value is changed on its way in: remove it")
		case entry.n.shape == mapping:
			entry.fail("write each setting's whole name with dots, as in `replication.type: SEGMENT`")
		default:
			settings[name], _ = entry.text()
			d.spec.Sync.IndexSettings = settings
		}
	}
}

func (d *draft) checkTags(f found) {
	d.checkCursor(f)
	d.checkRoles(f)

	p, s := &d.spec, &d.spec.Sync
	// A role that a mistake or an unset variable hides could be that of any column.
	storedKnown := s.Tags != nil && !f.hides("fields", s.Fields != nil)
	allKnown := storedKnown && p.Key != nil && !f.hides("deleted", s.Deleted != "") && !d.cursorHidden && !f.misspelt("cursor")
	stored := slices.Concat(s.Tags, s.Fields)
	read := slices.Concat(stored, p.Key, []string{s.Cursor.Column, s.Deleted})
	for _, m := range d.mentions {
		limited := m.at.parentKey == "null_rate" || m.at.parentKey == "validate"
		switch {
		case limited && storedKnown && !slices.Contains(stored, m.column):
			m.at.fail("column %s is not in tags or fields (%s)", quote(m.column), addOrMend(m.column, stored))
		case m.at.parentKey != "columns":
		case allKnown && !slices.Contains(read, m.column):
			m.at.fail("column %s is not in key, tags, fields, cursor or deleted (%s)", quote(m.column), addOrMend(m.column, read))
		default:
			d.checkDeclared(m)
		}
	}
	d.dropKeyTypes()
}

// checkRoles refuses a column that has two jobs which exclude each other.
func (d *draft) checkRoles(f found) {
	key, s := d.spec.Key, &d.spec.Sync
	for _, column := range s.Tags {
		switch {
		case slices.Contains(key, column):
			f["tags"].fail("column %s is in key too", quote(column))
		case slices.Contains(s.Fields, column):
			f["fields"].fail("column %s is in tags too", quote(column))
		case column == s.Cursor.Column:
			f["cursor"].fail("column %s is in tags too", quote(column))
		case column == s.Deleted:
			f["deleted"].fail("column %s is in tags too", quote(column))
		}
	}
	if slices.Contains(key, s.Deleted) {
		f["deleted"].fail("column %s is in key too", quote(s.Deleted))
	}
}

// checkDeclared holds a column's declared type against its job.
func (d *draft) checkDeclared(m mention) {
	s, declared := &d.spec.Sync, d.spec.Columns[m.column]
	switch {
	case declared == record.Unknown:
	case slices.Contains(d.spec.Key, m.column):
		m.checkKeyType(declared)
	case slices.Contains(s.Tags, m.column):
		if declared != record.ListOf(record.String) {
			m.at.fail("a tags column is always list<string>, not %s", declared)
		}
	case m.column == s.Cursor.Column && declared != record.Timestamp && declared != record.Int64 && declared != record.String:
		m.at.fail("a cursor column is timestamp or int64, not %s", declared)
	case m.column == s.Deleted && declared != declared.Elem():
		m.at.fail("a deleted column holds one value, not a %s", declared)
	}
}
