package movielens

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// PageSize is how many films a page that is scored has.
	PageSize = 10
	// maxScored bounds the time that a larger edition of the data set takes.
	maxScored = 1000
	parallel  = 4
)

// Score counts the users whose page has at least one of their held-out films.
type Score struct {
	Users int
	// Hits is for the recommender, and PopularHits for the most rated films that a user has not seen and no rule blocks.
	Hits, PopularHits int
}

// Score asks recommend for each user's page, for several users at a time. The first error ends it.
func (d *Data) Score(ctx context.Context, recommend func(ctx context.Context, user string) (films []string, err error)) (Score, error) {
	users := slices.DeleteFunc(slices.Clone(d.users), func(u user) bool { return len(u.future) == 0 })
	users = users[:min(len(users), maxScored)]
	pages := make([][]string, len(users))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, u := range users {
		group.Go(func() (err error) {
			if pages[i], err = recommend(ctx, u.id); err != nil {
				return fmt.Errorf("user %s: %w", u.id, err)
			}
			return d.checkPage(u, pages[i])
		})
	}
	if err := group.Wait(); err != nil {
		return Score{}, err
	}

	popular := slices.DeleteFunc(slices.Clone(d.films), film.blocked)
	slices.SortFunc(popular, func(a, b film) int { return cmp.Or(cmp.Compare(b.ratings, a.ratings), cmp.Compare(a.id, b.id)) })
	score := Score{Users: len(users)}
	for i, u := range users {
		if d.anyOf(u.future, pages[i]) {
			score.Hits++
		}
		if d.anyOf(u.future, d.firstUnseen(u, popular)) {
			score.PopularHits++
		}
	}
	return score, nil
}

func (d *Data) checkPage(u user, page []string) error {
	if len(page) > PageSize || d.anyOf(u.past, page) {
		return fmt.Errorf("user %s: the page %q has more than %d films, or one that they have seen", u.id, page, PageSize)
	}
	return nil
}

func (d *Data) anyOf(ratings []rating, page []string) bool {
	return slices.ContainsFunc(ratings, func(r rating) bool { return slices.Contains(page, d.films[r.film].id) })
}

func (d *Data) firstUnseen(u user, films []film) (page []string) {
	seen := map[string]bool{}
	for _, r := range u.past {
		seen[d.films[r.film].id] = true
	}
	for i := 0; i < len(films) && len(page) < PageSize; i++ {
		if !seen[films[i].id] {
			page = append(page, films[i].id)
		}
	}
	return page
}

// blocked is the editors' policy: a film is not shown until it has been given a genre.
func (f film) blocked() bool { return len(f.genres) == 0 }
