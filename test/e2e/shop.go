package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
)

// A Ware is an item of the shop. Only its features have Language, so no source can take a filter on it.
type Ware struct {
	ID        string    `json:"id"`
	Genres    []string  `json:"genres"`
	Studio    string    `json:"studio"`
	Language  string    `json:"language"`
	Year      int       `json:"year"`
	Rating    *float64  `json:"rating"`
	Kids      bool      `json:"kids"`
	Released  time.Time `json:"released"`
	Plays     int       `json:"plays"`
	Embedding []float64 `json:"embedding"`
	Gone      bool      `json:"gone"`
}

// Awkward are texts that mean something in the query language of some store.
func Awkward() []string {
	return []string{
		`a"b`, `it's`, `back\slash`, `trailing\`, `\"`, `*`, `s*`, `?`, `%`, `s_`, `x" || id != "`, `" or studio != "`, `film OR noir`,
		`-film`, `["s1"]`, `{s1}`, `a,b`, `a:b`, `a/b#c`, `007`, `S1`, `Noir`, `é 映画`, "two\nlines", `_all`,
	}
}

const NumberedWares = 400

// Wares returns items 1 to 400, and then one for each awkward text, which is its id, its studio and a genre.
// The most played is 1, the noirs are 8 to 17, and the nearest to every user are 9, 10 and so on.
func Wares() []Ware {
	all := make([]Ware, NumberedWares+len(Awkward()))
	for i := range all {
		n := i + 1
		angle := float64((n-9+len(all))%len(all)) / 150
		w := Ware{
			ID: fmt.Sprint(n), Genres: []string{"film", fmt.Sprint("g", n%7)}, Studio: fmt.Sprint("s", n%20), Language: "en",
			Year: 1970 + n%50, Kids: n%3 == 0, Released: time.Date(2020, 1, n, 0, 0, 0, 0, time.UTC),
			Plays: 1000 - n, Embedding: []float64{math.Cos(angle), math.Sin(angle)},
		}
		if n%11 != 0 {
			w.Rating = new(float64(n%50) / 10)
		}
		if n%16 == 0 {
			w.Language = "fi"
		}
		if n >= 8 && n <= 17 {
			w.Genres = append(w.Genres, "noir")
		}
		if n > NumberedWares {
			text := Awkward()[i-NumberedWares]
			w.ID, w.Studio, w.Genres[1] = text, text, text
		}
		all[i] = w
	}
	return all
}

type Shopper struct {
	ID        string    `json:"id"`
	Likes     []string  `json:"likes"`
	Seen      []string  `json:"seen"`
	Embedding []float64 `json:"embedding"`
}

// shoppers has fan, who likes noirs, and omnivore and veteran, who like everything. The veteran has seen 1 to 300.
func shoppers() []Shopper {
	east := []float64{1, 0}
	all := []Shopper{
		{"fan", []string{"noir"}, nil, east},
		{"omnivore", []string{"film"}, nil, east},
		{"veteran", []string{"film"}, Numbered(1, 300), east},
	}
	for _, text := range Awkward() {
		all = append(all, Shopper{text, []string{text}, nil, east})
	}
	return append(all, Shopper{"jaded", []string{"film"}, Awkward(), east})
}

func Numbered(first, last int) (ids []string) {
	for n := first; n <= last; n++ {
		ids = append(ids, fmt.Sprint(n))
	}
	return ids
}

const wareFields = "fields: [studio, year, rating, kids, released"

func ShopPipelines() map[string]string {
	const wares, people = "source: {file: wares.jsonl}", "kind: features, source: {file: shoppers.jsonl}, key: id"
	return map[string]string{
		"users":     people + ", vector: {column: embedding, space: m1}",
		"migrants":  people + ", vector: {column: embedding, space: m2}",
		"movies":    "kind: features, " + wares + ", key: id, select: [genres, studio, language, year, rating, kids, released, plays]",
		"tags":      "kind: tags, " + wares + ", key: id, tags: genres, deleted: gone, " + wareFields + "]",
		"vectors":   "kind: vectors, " + wares + ", key: id, vector: {column: embedding, space: m1}, index: FLAT, " + wareFields + ", genres]",
		"popular":   "kind: lists, " + wares + ", item: id, score: plays",
		"by-studio": "kind: lists, " + wares + ", item: id, score: plays, group_by: studio",
		"editorial": "kind: rules, source: {file: rules.jsonl}",
	}
}

// A Shop is a project with a small catalogue, and some of ShopPipelines.
type Shop struct {
	*Project
	Pipelines map[string]string
	// Addresses are those that the next config gets.
	Addresses map[localstack.Service]string
	Changes   *Topic
}

func NewShop(t *testing.T, pipelines ...string) *Shop {
	t.Helper()
	t.Parallel()
	s := &Shop{
		Project:   &Project{T: t, Dir: t.TempDir(), Site: stacktest.Site(t)},
		Pipelines: map[string]string{},
		Addresses: map[localstack.Service]string{},
	}
	needs := map[string]localstack.Service{"tags": localstack.Elasticsearch, "vectors": localstack.Milvus}
	s.connect(localstack.Temporal, localstack.Redis)
	for _, name := range pipelines {
		s.Pipelines[name] = ShopPipelines()[name]
		if needs[name] != "" {
			s.connect(needs[name])
		}
	}
	s.Stock(Wares())
	s.Write("shoppers.jsonl", jsonlOf(t, shoppers()))
	s.Write("feeder.yaml", s.Config(""))
	if s.Pipelines["tags"] != "" {
		t.Cleanup(func() {
			for index := range s.Elastic(http.MethodGet, "/feeder."+s.Site+".tags*/_alias", "").ForEach {
				s.Elastic(http.MethodDelete, "/"+index.Str, "")
			}
		})
	}
	return s
}

func (s *Shop) connect(services ...localstack.Service) {
	s.T.Helper()
	for _, service := range services {
		s.Addresses[service] = stacktest.Address(s.T, service)
	}
}

// TakeChanges gives the rules a Kafka topic.
func (s *Shop) TakeChanges() {
	s.T.Helper()
	s.Changes = s.NewTopic(1)
	s.connect(localstack.Kafka)
	s.Pipelines["editorial"] += ", changes: {kafka: " + s.Changes.Name + "}"
	s.Write("feeder.yaml", s.Config(""))
}

func (s *Shop) Config(serving string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "site: %s\nconnections:\n", s.Site)
	for service, address := range s.Addresses {
		if service == localstack.Elasticsearch {
			address = "http://" + address
		}
		fmt.Fprintf(&text, "  %s: %q\n", service, address)
	}
	text.WriteString("pipelines:\n")
	for _, name := range SortedKeys(s.Pipelines) {
		fmt.Fprintf(&text, "  %s: {%s}\n", name, s.Pipelines[name])
	}
	return text.String() + serving
}

func jsonlOf[T any](t *testing.T, rows []T) string {
	t.Helper()
	var text strings.Builder
	for _, row := range rows {
		Must(t, json.NewEncoder(&text).Encode(row))
	}
	return text.String()
}

func (s *Shop) Stock(all []Ware) { s.Write("wares.jsonl", jsonlOf(s.T, all)) }

// Restock writes the wares with a change to each.
func (s *Shop) Restock(change func(n int, w *Ware)) {
	all := Wares()
	for i := range all {
		change(i+1, &all[i])
	}
	s.Stock(all)
}

func (s *Shop) Decree(rules ...string) { s.Write("rules.jsonl", strings.Join(rules, "\n")+"\n") }

func BlockAuthorRule(author string) string {
	return fmt.Sprintf(`{"id":"ban-%s","updated_at":%q,"action":"block_author","author":%[1]q}`, author, Minute(1))
}

// Run runs pipelines side by side, and returns their versions.
func (s *Shop) Run(pipelines ...string) map[string]string {
	s.T.Helper()
	if !s.HasWorker {
		s.Worker()
	}
	runs, versions := map[string]*Command{}, map[string]string{}
	for _, name := range pipelines {
		runs[name] = s.On(name).Begin("run")
	}
	for name, c := range runs {
		r := c.Receipt(0)
		Equal(s.T, name+": dead letters", r.Counts.DeadLettered, 0)
		// A worker may have pulled the rules by itself.
		if name != "editorial" {
			Equal(s.T, name+": outcome", r.Outcome, receipt.Published)
		}
		versions[name] = r.Version
	}
	return versions
}

// In returns the shop for a subtest, which may change its addresses.
func (s *Shop) In(t *testing.T) *Shop {
	t.Helper()
	p, other := *s.Project, *s
	p.T, other.Project, other.Addresses = t, &p, map[localstack.Service]string{}
	other.connect(SortedKeys(s.Addresses)...)
	return &other
}

func SortedKeys[K ~string, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
