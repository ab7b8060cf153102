package test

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

// A ware is an item of the shop. Only its features have Language, so no source can take a filter on it.
type ware struct {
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

// awkward are texts that mean something in the query language of some store.
func awkward() []string {
	return []string{
		`a"b`, `it's`, `back\slash`, `trailing\`, `\"`, `*`, `s*`, `?`, `%`, `s_`, `x" || id != "`, `" or studio != "`, `film OR noir`,
		`-film`, `["s1"]`, `{s1}`, `a,b`, `a:b`, `a/b#c`, `007`, `S1`, `Noir`, `é 映画`, "two\nlines", `_all`,
	}
}

const numberedWares = 400

// wares returns items 1 to 400, and then one for each awkward text, which is its id, its studio and a genre.
// The most played is 1, the noirs are 8 to 17, and the nearest to every user are 9, 10 and so on.
func wares() []ware {
	all := make([]ware, numberedWares+len(awkward()))
	for i := range all {
		n := i + 1
		angle := float64((n-9+len(all))%len(all)) / 150
		w := ware{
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
		if n > numberedWares {
			text := awkward()[i-numberedWares]
			w.ID, w.Studio, w.Genres[1] = text, text, text
		}
		all[i] = w
	}
	return all
}

type shopper struct {
	ID        string    `json:"id"`
	Likes     []string  `json:"likes"`
	Seen      []string  `json:"seen"`
	Embedding []float64 `json:"embedding"`
}

// shoppers has fan, who likes noirs, and omnivore and veteran, who like everything. The veteran has seen 1 to 300.
func shoppers() []shopper {
	east := []float64{1, 0}
	all := []shopper{{"fan", []string{"noir"}, nil, east}, {"omnivore", []string{"film"}, nil, east}, {"veteran", []string{"film"}, numbered(1, 300), east}}
	for _, text := range awkward() {
		all = append(all, shopper{text, []string{text}, nil, east})
	}
	return append(all, shopper{"jaded", []string{"film"}, awkward(), east})
}

func numbered(first, last int) (ids []string) {
	for n := first; n <= last; n++ {
		ids = append(ids, fmt.Sprint(n))
	}
	return ids
}

const wareFields = "fields: [studio, year, rating, kids, released"

func shopPipelines() map[string]string {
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

// A shop is a project with a small catalogue, and some of shopPipelines.
type shop struct {
	*project
	pipelines map[string]string
	// addresses are those that the next config gets.
	addresses map[localstack.Service]string
	changes   *topic
}

func newShop(t *testing.T, pipelines ...string) *shop {
	t.Helper()
	t.Parallel()
	s := &shop{project: &project{t: t, dir: t.TempDir(), site: stacktest.Site(t)}, pipelines: map[string]string{}, addresses: map[localstack.Service]string{}}
	needs := map[string]localstack.Service{"tags": localstack.Elasticsearch, "vectors": localstack.Milvus}
	s.connect(localstack.Temporal, localstack.Redis)
	for _, name := range pipelines {
		s.pipelines[name] = shopPipelines()[name]
		if needs[name] != "" {
			s.connect(needs[name])
		}
	}
	s.stock(wares())
	s.write("shoppers.jsonl", jsonlOf(t, shoppers()))
	s.write("feeder.yaml", s.config(""))
	if s.pipelines["tags"] != "" {
		t.Cleanup(func() {
			for index := range s.elastic(http.MethodGet, "/feeder."+s.site+".tags*/_alias", "").ForEach {
				s.elastic(http.MethodDelete, "/"+index.Str, "")
			}
		})
	}
	return s
}

func (s *shop) connect(services ...localstack.Service) {
	s.t.Helper()
	for _, service := range services {
		s.addresses[service] = stacktest.Address(s.t, service)
	}
}

// takeChanges gives the rules a Kafka topic.
func (s *shop) takeChanges() {
	s.t.Helper()
	s.changes = s.newTopic(1)
	s.connect(localstack.Kafka)
	s.pipelines["editorial"] += ", changes: {kafka: " + s.changes.name + "}"
	s.write("feeder.yaml", s.config(""))
}

func (s *shop) config(serving string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "site: %s\nconnections:\n", s.site)
	for service, address := range s.addresses {
		if service == localstack.Elasticsearch {
			address = "http://" + address
		}
		fmt.Fprintf(&text, "  %s: %q\n", service, address)
	}
	text.WriteString("pipelines:\n")
	for _, name := range sortedKeys(s.pipelines) {
		fmt.Fprintf(&text, "  %s: {%s}\n", name, s.pipelines[name])
	}
	return text.String() + serving
}

func jsonlOf[T any](t *testing.T, rows []T) string {
	t.Helper()
	var text strings.Builder
	for _, row := range rows {
		must(t, json.NewEncoder(&text).Encode(row))
	}
	return text.String()
}

func (s *shop) stock(all []ware) { s.write("wares.jsonl", jsonlOf(s.t, all)) }

// restock writes the wares with a change to each.
func (s *shop) restock(change func(n int, w *ware)) {
	all := wares()
	for i := range all {
		change(i+1, &all[i])
	}
	s.stock(all)
}

func (s *shop) decree(rules ...string) { s.write("rules.jsonl", strings.Join(rules, "\n")+"\n") }

func blockAuthorRule(author string) string {
	return fmt.Sprintf(`{"id":"ban-%s","updated_at":%q,"action":"block_author","author":%[1]q}`, author, minute(1))
}

// run runs pipelines side by side, and returns their versions.
func (s *shop) run(pipelines ...string) map[string]string {
	s.t.Helper()
	if !s.hasWorker {
		s.worker()
	}
	runs, versions := map[string]*command{}, map[string]string{}
	for _, name := range pipelines {
		runs[name] = s.on(name).begin("run")
	}
	for name, c := range runs {
		r := c.receipt(0)
		equal(s.t, name+": dead letters", r.Counts.DeadLettered, 0)
		// A worker may have pulled the rules by itself.
		if name != "editorial" {
			equal(s.t, name+": outcome", r.Outcome, receipt.Published)
		}
		versions[name] = r.Version
	}
	return versions
}

// in returns the shop for a subtest, which may change its addresses.
func (s *shop) in(t *testing.T) *shop {
	t.Helper()
	p, other := *s.project, *s
	p.t, other.project, other.addresses = t, &p, map[localstack.Service]string{}
	other.connect(sortedKeys(s.addresses)...)
	return &other
}

func sortedKeys[K ~string, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func waresWhere(keep func(ware) bool) []string {
	ids := []string{}
	for _, w := range wares() {
		if keep(w) {
			ids = append(ids, w.ID)
		}
	}
	return inOrder(ids)
}

func inOrder(ids []string) []string { return append([]string{}, slices.Sorted(slices.Values(ids))...) }

func allBut(ids []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(unwanted, id) })
}
