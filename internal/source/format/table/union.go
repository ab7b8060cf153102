package table

import (
	"path/filepath"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/source"
)

// Absent is the index of a column that a part lacks. The column is null in that part.
const Absent = -1

// Columns gathers the columns of an input's parts, which may order them differently and may lack any but the key.
// Call Match for each part, and then Finish.
type Columns struct {
	Want source.Want
	// Names are the columns to read, keys first. A part may add to the end.
	Names []string

	first string
	// seen has every column of the parts so far, and foundIn the first part that has each.
	seen    []string
	foundIn map[string]string
	// spelt gives the names in seen for each lower-case name.
	spelt map[string][]string
	// inFolder has, for a name such as that of the folder country=DE, a part below it that has no such column.
	inFolder map[string]string
}

// Match returns, for each of Names, its index among the columns that a part has, or Absent.
// The part also lacks every name that a later part adds.
func (c *Columns) Match(place string, have []string) ([]int, error) {
	indexOf := make(map[string]int, len(have))
	for i, name := range have {
		if _, twice := indexOf[name]; twice {
			return nil, fault.BadInput.Errorf("%s has two columns named %q", place, name)
		}
		indexOf[name] = i
	}
	if c.first == "" {
		c.start(place)
	}
	c.add(place, have)
	if len(c.Names) > MaxColumns && len(c.Want.Select) == 0 {
		return nil, TooManyColumns(place)
	}
	if err := c.checkKeyAndFolders(place, have, indexOf); err != nil {
		return nil, err
	}
	indexes := make([]int, len(c.Names))
	for i, name := range c.Names {
		index, ok := indexOf[name]
		if !ok {
			index = Absent
		}
		indexes[i] = index
	}
	return indexes, nil
}

// Finish fails if no part had a column that the pipeline names.
func (c *Columns) Finish() error {
	if c.first == "" {
		return nil
	}
	if err := require(c.Want, c.first, c.seen); err != nil {
		return err
	}
	// Spark and Hive ignore case, so to them these are one column, which is not null anywhere.
	for _, name := range c.Names {
		for _, other := range c.spelt[strings.ToLower(name)] {
			if c.foundIn[other] != c.foundIn[name] {
				return fault.BadInput.Errorf("%s has the column %q, but %s has %q; rewrite the parts with one spelling",
					c.foundIn[name], name, c.foundIn[other], other)
			}
		}
	}
	return nil
}

func (c *Columns) start(place string) {
	c.first, c.Names = place, distinct(c.Want.Key)
	c.foundIn, c.spelt, c.inFolder = map[string]string{}, map[string][]string{}, map[string]string{}
	if !c.Want.Loose {
		c.Names = distinct(c.Want.Key, c.Want.Select)
	}
}

func (c *Columns) add(place string, have []string) {
	before := len(c.seen)
	for _, name := range have {
		if c.foundIn[name] == "" {
			lower := strings.ToLower(name)
			c.seen, c.foundIn[name], c.spelt[lower] = append(c.seen, name), place, append(c.spelt[lower], name)
		}
	}
	if len(c.seen) == before {
		return
	}
	chosen := c.seen[before:]
	if len(c.Want.Select) > 0 {
		chosen = slices.DeleteFunc(slices.Clone(c.Want.Select), func(name string) bool { return c.foundIn[name] == "" })
	}
	c.Names = distinct(c.Names, chosen)
}

// checkKeyAndFolders refuses to make null a key, or a column whose value is in the name of a part's folder.
func (c *Columns) checkKeyAndFolders(place string, have []string, indexOf map[string]int) error {
	lacks := func(name string) bool {
		_, has := indexOf[name]
		return !has
	}
	for folder := range strings.SplitSeq(filepath.Dir(place), "/") {
		if name, _, ok := strings.Cut(folder, "="); ok && lacks(name) {
			c.inFolder[name] = place
		}
	}
	for _, name := range Required(c.Want) {
		vital := slices.Contains(c.Want.Key, name) || c.inFolder[name] == place
		switch {
		case !vital || !lacks(name):
		case c.foundIn[name] == "":
			return require(c.Want, place, have)
		default:
			return fault.BadInput.Errorf("%s has no column %q, which %s has%s", place, name, c.foundIn[name], hint(name, have))
		}
	}
	for _, name := range c.Names {
		if c.inFolder[name] != "" && c.foundIn[name] != "" {
			return fault.BadInput.Errorf("%s has no column %q, which %s has; write the column in all parts, or only in the folders' names",
				c.inFolder[name], name, c.foundIn[name])
		}
	}
	return nil
}

// MatchHeader is Match for a header in which some columns may have no name. Its indexes count those too.
func (c *Columns) MatchHeader(place string, header []string) ([]int, error) {
	var names []string
	var columns []int
	for i, name := range header {
		if name != "" {
			names, columns = append(names, name), append(columns, i)
		}
	}
	indexes, err := c.Match(place, names)
	for i, index := range indexes {
		if index != Absent {
			indexes[i] = columns[index]
		}
	}
	return indexes, err
}
