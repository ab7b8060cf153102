// Package scaffold writes the config that `feeder init` starts people with.
package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/spec"
)

// Header starts a config in dir. The site is named after dir and a hash of its path and the
// machine's name, so that two projects on the same servers do not publish over each other.
func Header(dir string) string {
	host, _ := os.Hostname() // without it, the path still tells the projects of one machine apart
	return fmt.Sprintf(`site: %s
connections: local # real servers on this machine, started when needed

pipelines:
`, scalar(fmt.Sprintf("%.50s-%08x", nameFrom(filepath.Base(dir), "site"), uint32(xxh3.HashString(host+":"+dir)))))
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
	// Notes say what was chosen that the user should look at.
	Notes []string `json:"notes,omitempty"`
	// YAML is its entry under `pipelines:`.
	YAML string `json:"-"`
}

// Request says what to propose a pipeline for.
type Request struct {
	// Kind is features or vectors.
	Kind spec.Kind
	// Dir is the config's. Path is absolute, or an s3:// URL.
	Dir, Path string
	// Settings are the source's, each as KEY=VALUE.
	Settings []string
	// Config, if there is one yet, may have the object store's connection.
	Config *config.Config
}

// Propose reads the data.
func Propose(ctx context.Context, request Request) (Proposal, error) {
	s := survey{Request: request}
	if err := s.run(ctx); err != nil {
		return Proposal{}, err
	}
	proposal, columns := Proposal{Name: nameOf(s.Path), Notes: s.notes}, s.columns()
	if proposal.Key, proposal.Unique = guessKey(columns, s.sample.Values); proposal.Key == nil {
		return proposal, fault.BadInput.Errorf("%s has no column that could be a key", s.sample.Input)
	}
	settings := declarations(proposal.Key, columns)
	if s.selected != nil {
		settings = "    select: " + list(s.selected) + "\n" + settings
	}
	if s.Kind == spec.Vectors {
		i := slices.IndexFunc(columns, func(c record.Column) bool { return c.Type.IsList() && c.Type.Elem().IsNumber() })
		if i < 0 {
			return proposal, fault.BadInput.Errorf("%s has no column that is plainly a list of numbers: "+
				"write the pipeline by hand, with `kind: vectors` and `vector: COLUMN`", s.sample.Input)
		}
		settings = fmt.Sprintf("    vector: {column: %s, metric: cosine} # or ip, or l2\n", scalar(columns[i].Name))
	}
	key := scalar(proposal.Key[0])
	if len(proposal.Key) > 1 {
		key = list(proposal.Key)
	}
	proposal.YAML = fmt.Sprintf("  %s:\n    kind: %s\n    source: %s\n    key: %s\n%s    # schedule: \"0 2 * * *\"\n",
		scalar(proposal.Name), s.Kind, s.sourceYAML(), key, settings)
	return proposal, nil
}

func list(names []string) string {
	scalars := make([]string, len(names))
	for i, name := range names {
		scalars[i] = scalar(name)
	}
	return "[" + strings.Join(scalars, ", ") + "]"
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
