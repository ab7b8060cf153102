package milvus

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/zeebo/xxh3"
)

// maxReadable leaves room for a hash and a version within Milvus's 255 characters.
const maxReadable = 180

var (
	plain     = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*(-[A-Za-z0-9]+)*/[A-Za-z0-9]+(-[A-Za-z0-9]+)*$`)
	forbidden = regexp.MustCompile(`[^A-Za-z0-9_]`)
)

// aliasName joins a site and a name with two underscores, and spells a hyphen as one. Where that
// could be read back in two ways, it adds a hash, and a leading underscore that no plain name has.
func aliasName(site, name string) string {
	readable := forbidden.ReplaceAllString(site+"__"+name, "_")
	if plain.MatchString(site+"/"+name) && len(readable) <= maxReadable {
		return readable
	}
	return fmt.Sprintf("_%.*s_%016x", maxReadable, readable, xxh3.HashString(site+"/"+name))
}

// Product implements vectors.Names.
func (*Store) Product() string { return "Milvus" }

// Alias implements vectors.Names.
func (s *Store) Alias() string { return s.alias }

// CollectionName implements vectors.Names.
func (s *Store) CollectionName(version string) string {
	return s.alias + "__v" + strings.ReplaceAll(version, "-", "_")
}

var collectionSuffix = regexp.MustCompile(`^__v(\d{8}_\d{6}_[a-z0-9]{5})$`)

// versionOf undoes CollectionName, and returns "" for a collection that is not this store's.
func (s *Store) versionOf(collection string) string {
	suffix, ours := strings.CutPrefix(collection, s.alias)
	if match := collectionSuffix.FindStringSubmatch(suffix); ours && match != nil {
		return strings.ReplaceAll(match[1], "_", "-")
	}
	return ""
}

// stampOf is stored in every row of a version, so that an answer proves which collection gave it.
func stampOf(version string) int64 { return int64(xxh3.HashString(version) >> 12) }
