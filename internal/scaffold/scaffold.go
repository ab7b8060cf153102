// Package scaffold writes the config that `feeder init` starts people with.
package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"feeder/internal/fault"
	"feeder/internal/preview"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// Header starts a config in dir. The site is named after dir and a hash of its
// path, so that two projects on one local stack do not publish over each other.
func Header(dir string) string {
	return fmt.Sprintf(`site: %s
connections: local # real servers on this machine, started when needed

pipelines:
`, scalar(fmt.Sprintf("%.50s-%04x", nameFrom(filepath.Base(dir), "site"), uint16(xxh3.HashString(dir)))))
}

// Example is the pipeline of a config that was given no data.
const Example = `  users:
    kind: features
    source: {file: users.csv} # a file, a directory of parts, or partitions such as lake/users/dt=*
    key: user_id
    # schedule: "0 2 * * *"
`

// Proposal is a pipeline that fits some data.
type Proposal struct {
	Name string   `json:"pipeline"`
	Key  []string `json:"key"`
	// Unique is false if no key was found that tells the sampled rows apart.
	Unique bool `json:"key_is_unique"`
	// YAML is its entry under `pipelines:`.
	YAML string `json:"-"`
}

// Propose reads the data at the absolute path, for a config in dir. The kind is features or vectors.
func Propose(ctx context.Context, kind spec.Kind, dir, path string) (Proposal, error) {
	p := spec.Default(nameOf(path))
	p.Source.File, p.Source.Root = path, dir
	sample, err := preview.Of(ctx, nil, p, nil, 1)
	if err == nil && len(sample.Columns) > 0 {
		sample, err = preview.Of(ctx, nil, p, nil, maxSampleCells/len(sample.Columns))
	}
	if err != nil {
		return Proposal{}, err
	}
	proposal := Proposal{Name: p.Name}
	if proposal.Key, proposal.Unique = guessKey(sample.Columns, sample.Values); proposal.Key == nil {
		return proposal, fault.BadInput.Errorf("%s has no column that could be a key", sample.Input)
	}
	if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	settings := declarations(proposal.Key, sample.Columns)
	if kind == spec.Vectors {
		i := slices.IndexFunc(sample.Columns, func(c record.Column) bool { return c.Type.IsList() && c.Type.Elem().IsNumber() })
		if i < 0 {
			return proposal, fault.BadInput.Errorf("%s has no column that is plainly a list of numbers: write the pipeline by hand, with `kind: vectors` and `vector: COLUMN`", sample.Input)
		}
		settings = fmt.Sprintf("    vector: {column: %s, metric: cosine} # or ip, or l2\n", scalar(sample.Columns[i].Name))
	}
	proposal.YAML = render(proposal, kind, path, settings)
	return proposal, nil
}

func render(p Proposal, kind spec.Kind, path, settings string) string {
	var keys []string
	for _, name := range p.Key {
		keys = append(keys, scalar(name))
	}
	key := strings.Join(keys, ", ")
	if len(keys) > 1 {
		key = "[" + key + "]"
	}
	return fmt.Sprintf("  %s:\n    kind: %s\n    source: {file: %s}\n    key: %s\n%s    # schedule: \"0 2 * * *\"\n",
		scalar(p.Name), kind, scalar(path), key, settings)
}

func declarations(key []string, columns record.Schema) string {
	var declared []string
	for _, column := range columns {
		if !slices.Contains(key, column.Name) && column.Type.Elem() != record.Unknown {
			declared = append(declared, fmt.Sprintf("      %s: %s\n", scalar(column.Name), column.Type))
		}
	}
	if len(declared) == 0 {
		return ""
	}
	return "    columns: # a row that does not fit these types is set aside\n" + strings.Join(declared, "")
}

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z_/][A-Za-z0-9_./=-]*$`)
	notInName   = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// scalar writes text so that neither YAML nor the expansion of variables changes it.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

// nameOf takes the last part of path that is not a partition, without its extensions.
func nameOf(path string) string {
	for strings.Contains(filepath.Base(path), "=") || strings.HasPrefix(filepath.Base(path), "*") {
		path = filepath.Dir(path)
	}
	base, _, _ := strings.Cut(filepath.Base(path), ".")
	return nameFrom(base, "data")
}

func nameFrom(text, otherwise string) string {
	return cmp.Or(fmt.Sprintf("%.64s", strings.Trim(notInName.ReplaceAllString(text, "-"), "-_")), otherwise)
}
