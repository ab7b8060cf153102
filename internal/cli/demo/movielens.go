package demo

import (
	"context"

	"feeder/internal/cli/demo/movielens"
	"feeder/serving/api"
)

const movieLensConfig = `site: %[1]s
connections: local
monitor: {serving: %[2]q}

pipelines:
  users:
    kind: features
    source: {file: users.parquet}
    key: user_id
    vector: {column: embedding, space: pure-svd}
    confirm: {url: %[2]q}

  movies:
    kind: features
    source: {file: movies.parquet}
    key: movie_id

  movie-tags:
    kind: tags
    source: {file: movies.parquet}
    key: movie_id
    tags: [genres]
    fields: [ratings]

  movie-vectors:
    kind: vectors
    source: {file: embeddings.parquet}
    key: movie_id
    vector: {column: embedding, metric: ip, space: pure-svd}
    index: FLAT

  popular:
    kind: lists
    source: {file: movies.parquet}
    item: movie_id
    score: ratings
    schedule: "* * * * *"

  editorial:
    kind: rules
    source: {file: rules.parquet}
    changes: {kafka: %[1]s}

serving:
  user: {features: users, tags: liked_genres, seen: seen}
  item: {features: movies, category: genres}
  scenes:
    default:
      recall:
        movie-vectors: 20
        movie-tags: {quota: 20, order_by: ratings}
        popular: 20
      rank: {linear: {"dot(user.embedding, item.embedding)": 100, recall: 0.1}}
  deadline: 1m # long, for a machine that runs every server at once
  explain: true
`

func (t *Tour) movieLensStory() story {
	return story{config: movieLensConfig, user: t.MovieLens.FirstUser(), users: 600, publish: t.publishMovieLens, judge: t.scoreMovieLens}
}

func (t *Tour) publishMovieLens(ctx context.Context) {
	t.say("%s", movielens.Credit)
	t.say("This copy has %s. Hold out each user's latest %d.", t.MovieLens, movielens.HeldOut)
	t.print("# From the rest, derive features, tags, embeddings and popularity, and block the films that have no genre.")
	t.do(func() error { return t.MovieLens.Write(t.Dir) })
	for _, pipeline := range []string{"users", "movies", "movie-tags", "movie-vectors", "popular"} {
		t.feeder(ctx, 0, "run", pipeline)
	}
}

func (t *Tour) scoreMovieLens(ctx context.Context) {
	t.say("Is it any good? Ask for each user's page, and count those with a film that the user went on to rate.")
	t.do(func() error {
		score, err := t.MovieLens.Score(ctx, func(ctx context.Context, user string) ([]string, error) {
			page, err := t.recommend(ctx, api.Request{User: user, Count: movielens.PageSize})
			return idsOf(page), err
		})
		if err != nil {
			return err
		}
		show := func(of string, hits int) {
			t.print("hit rate@%d of %-20s %5.1f%%  (%d of %d users)",
				movielens.PageSize, of, 100*float64(hits)/float64(score.Users), hits, score.Users)
		}
		show(api.Path, score.Hits)
		show("the popularity list", score.PopularHits)
		t.print("# Neither has a film that the user had seen, and every answer was on step %s.", api.Normal)
		return nil
	})
}
