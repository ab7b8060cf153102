// Package shop makes a catalogue and its users, with a pipeline of each kind, for the drill and the benchmarks.
package shop

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// Pipelines is the config's section of that name.
const Pipelines = `pipelines:
  users: {kind: features, source: {file: users.csv}, key: id, vector: {column: embedding, space: shop},
    columns: {likes: list<string>, seen: list<string>}}
  items: {kind: features, source: {file: items.csv}, key: id, columns: {genres: list<string>}}
  tags: {kind: tags, source: {file: items.csv}, key: id, tags: genres}
  vectors: {kind: vectors, source: {file: vectors.csv}, key: id, vector: {column: embedding, space: shop}, emergency: {size: 1000}}
  popular: {kind: lists, source: {file: items.csv}, item: id, score: plays, top: 1000}
  editorial: {kind: rules, source: {file: rules.csv}}
`

// Serving starts the config's section of that name. A request ranks up to 500 candidates.
const Serving = `serving:
  user: {features: users, tags: likes, seen: seen}
  item: {features: items, author: studio, category: genres}
  page_key: the-key-of-the-shop
  scenes:
    default:
      recall: {tags: 200, vectors: 200, popular: 100}
      rank: {linear: {recall: 1, item.rating: 0.02, "overlap(user.likes, item.genres)": 0.1}}
`

// Names lists the pipelines.
func Names() []string { return []string{"users", "items", "tags", "vectors", "popular", "editorial"} }

const (
	dimension = 32
	genres    = 20
	studios   = 50
	// An item has so many features besides the four that are used.
	padding = 16
)

// Studio returns an item's author.
func Studio(item int) string { return fmt.Sprint("studio-", item%studios) }

// Write makes the same files on every call. Ids count from zero, and the lower an item's, the more popular it is.
func Write(dir string, items, users int) error {
	random := rand.New(rand.NewPCG(7, 8))
	list := func(n int, element func() string) string {
		elements := make([]string, n)
		for i := range elements {
			elements[i] = element()
		}
		return `"[` + strings.Join(elements, ",") + `]"`
	}
	number := func() string { return fmt.Sprintf("%.4f", random.NormFloat64()) }
	genre := func() string { return fmt.Sprintf(`""genre-%d""`, random.IntN(genres)) }
	item := func() string { return fmt.Sprintf(`""%d""`, random.IntN(items)) }

	var catalogue, vectors, people strings.Builder
	catalogue.WriteString("id,studio,genres,rating,plays")
	for i := range padding {
		fmt.Fprint(&catalogue, ",f", i)
	}
	vectors.WriteString("id,embedding")
	for id := range items {
		fmt.Fprintf(&catalogue, "\n%d,%s,%s,%.1f,%d", id, Studio(id), list(2, genre), 5*random.Float64(), items-id)
		for range padding {
			catalogue.WriteString("," + number())
		}
		fmt.Fprintf(&vectors, "\n%d,%s", id, list(dimension, number))
	}
	people.WriteString("id,likes,seen,embedding")
	for id := range users {
		fmt.Fprintf(&people, "\n%d,%s,%s,%s", id, list(3, genre), list(20, item), list(dimension, number))
	}
	return errors.Join(write(dir, "items.csv", catalogue.String()), write(dir, "vectors.csv", vectors.String()),
		write(dir, "users.csv", people.String()), WriteRules(dir, nil, nil))
}

// WriteRules blocks the items and the studios, and one item that does not exist.
func WriteRules(dir string, items, studios []string) error {
	text := []byte("id,updated_at,action,item")
	for action, ids := range map[string][]string{"block": append([]string{"none"}, items...), "block_author": studios} {
		for _, id := range ids {
			text = fmt.Appendf(text, "\n%s-%s,2024-01-01T00:00:00Z,%[1]s,%[2]s", action, id)
		}
	}
	return write(dir, "rules.csv", string(text))
}

func write(dir, name, text string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o600)
}
