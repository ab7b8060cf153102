package demo

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"feeder/internal/featureapi"
)

const generatedConfig = `site: %[1]s
connections: local
monitor: {serving: %[2]q}

pipelines:
  users:
    kind: features
    source: {file: lake/users/dt=*}
    key: user_id
    columns: {liked_genres: list<string>, seen: list<string>}
    vector: {column: embedding, space: two-tower-v3}
    covers: {partition: dt, through: end_of_day, zone: UTC}
    freshness: 4d
    confirm: {url: %[2]q}

  movie-tags:
    kind: tags
    source: {file: movies.csv} # or a database, or an HTTP API
    key: movie_id
    tags: [genres]
    cursor: {column: updated_at, overlap: 48h}
    schedule: "*/2 * * * *"
    freshness: 3d

  movie-vectors:
    kind: vectors
    source: {file: catalogue.csv}
    key: movie_id
    vector: {column: embedding, metric: cosine, space: two-tower-v3}

  movies:
    kind: features
    source: {file: catalogue.csv}
    key: movie_id
    select: [title, genres, rating]
    columns: {genres: list<string>}

  popular:
    kind: lists
    source: {file: catalogue.csv}
    item: movie_id
    score: plays
    top: 10
    covers: {column: counted_at}
    schedule: "* * * * *"
    freshness: 10m

  editorial:
    kind: rules
    source: {file: rules.csv} # or the CMS's API
    changes: {kafka: %[1]s}

serving:
  user: {features: users, tags: liked_genres, seen: seen}
  item: {features: movies, category: genres}
  scenes:
    default:
      recall: {movie-tags: 100, movie-vectors: 50, popular: 10}
      rank: {linear: {recall: 1, item.rating: 0.5}} # or a LightGBM or XGBoost model
      diversity: {category: 4}
  deadline: 1m # long, for a machine that runs every server at once
  explain: true
`

const generatedUser = "7"

func (t *Tour) generatedStory() story {
	yesterday := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -1)
	return story{
		config: generatedConfig, user: generatedUser, users: 20_000,
		publish: func(ctx context.Context) {
			t.features(ctx, yesterday.AddDate(0, 0, -1), yesterday)
			t.tags(ctx, yesterday)
			t.catalogue(ctx)
			t.do(func() error { return writeRules(t.Dir) })
		},
		trouble: func(ctx context.Context) {
			t.land("So that the console has an alert to show, the nightly job dies early once more.", yesterday, 9_000)
			t.feeder(ctx, 3, "run", "users")
		},
		upstream: func() error { return writeCatalogue(t.Dir, time.Now()) },
	}
}

// features publishes a day, shows a truncated one being held, publishes a good one, and rolls it back.
func (t *Tour) features(ctx context.Context, first, second time.Time) {
	t.land("A nightly job has written 20,000 users. Publish them.", first, 20_000)
	t.feeder(ctx, 0, "run", "users")
	t.say("Read one back over HTTP.")
	original := t.read(ctx)

	t.land("The next night the job dies early, and still marks its 6,000 rows as complete.", second, 6_000)
	t.feeder(ctx, 3, "run", "users")
	t.say("Readers still get the first day.")
	t.expect(t.read(ctx) == original, "the held version changed what readers see")

	t.land("The job is run again, properly. The good version takes the place of the held one.", second, 20_400)
	t.feeder(ctx, 0, "run", "users")
	t.expect(t.read(ctx) != original, "readers do not see the new version")

	t.say("Suppose that it hurts the model all the same. Roll it back.")
	t.feeder(ctx, 0, "rollback", "users")
	t.expect(t.read(ctx) == original, "readers do not see the first version again")
	t.feeder(ctx, 0, "versions", "users")
}

// tags shows a row arriving that a cursor on the wall clock would have passed for good.
func (t *Tour) tags(ctx context.Context, day time.Time) {
	t.say("Now tags, into Elasticsearch. A copy of the content table has changes up to 10:05 yesterday.")
	t.do(func() error { return writeMovies(t.Dir, day, false) })
	t.feeder(ctx, 0, "run", "movie-tags")
	t.say("A run that finds nothing new leaves the cursor at 10:05, whatever the clock says.")
	t.feeder(ctx, 0, "run", "movie-tags")
	t.say("Film %d was changed at 10:00, and reaches the copy only now.", lateFilm)
	t.do(func() error { return writeMovies(t.Dir, day, true) })
	t.feeder(ctx, 0, "run", "movie-tags")
	late := newFilm(lateFilm)
	t.expect(strings.Contains(t.feeder(ctx, 0, "get", "movie-tags", late.id), late.genres), "the late row did not arrive")
}

// catalogue publishes a vector index, item features and a popularity list from one file.
func (t *Tour) catalogue(ctx context.Context) {
	t.say("A training job has written embeddings for %d films. Index them in Milvus, check recall, and switch.", films)
	t.do(func() error { return writeCatalogue(t.Dir, time.Now()) })
	t.feeder(ctx, 0, "run", "movie-vectors")
	t.say("The same file has titles, ratings and play counts. Publish the films' features, and the ten most played.")
	t.feeder(ctx, 0, "run", "movies")
	t.feeder(ctx, 0, "run", "popular")
}

func (t *Tour) land(story string, day time.Time, users int) {
	t.say("%s", story)
	t.do(func() error { return writeDay(t.Dir, day, users) })
}

// read shows one user, and returns the whole answer.
func (t *Tour) read(ctx context.Context) (answer string) {
	t.do(func() error {
		request := featureapi.Request{Pipeline: "users", Keys: []featureapi.Key{generatedUser}}
		t.print("$ %s", t.curl(featureapi.Path, request))
		response, err := featureapi.Ask(ctx, t.url, request)
		if err != nil {
			return err
		}
		encoded, err := json.Marshal(response)
		answer = string(encoded)
		return err
	})
	t.print("%s", answer)
	t.expect(strings.Contains(answer, `"found":true`), "user "+generatedUser+" is not found")
	return answer
}
