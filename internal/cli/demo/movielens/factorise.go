package movielens

import (
	"math"
	"math/rand/v2"
)

// factors and halfLife did best of nine pairs, on the five ratings of each user before those that are held out.
const (
	factors = 64
	rounds  = 8
	// halfLife is how many later ratings halve the part that a film has in its user's vector.
	halfLife = 10.0
	// minRatings is how many ratings a film needs to be given a vector.
	minRatings = 5
)

// Embeddings has a vector, by id, for each user and each film that enough is known of.
// The inner product of two says how likely the user is to rate the film next.
type Embeddings struct {
	Users, Films map[string][]float32
}

// Factorise is PureSVD on who has rated what, whatever the stars. A film's vector is its row in an orthonormal basis
// of the leading right singular vectors, and a user's is the sum of their films', with the latest counting most.
// The same data gives the same vectors.
func (d *Data) Factorise() Embeddings {
	e := Embeddings{Users: map[string][]float32{}, Films: map[string][]float32{}}
	basis := d.filmBasis()
	for i, f := range d.films {
		if f.ratings >= minRatings {
			vector := make([]float64, factors)
			for k := range vector {
				vector[k] = basis[k][i]
			}
			e.Films[f.id] = narrow(vector)
		}
	}
	fade := math.Exp2(-1 / halfLife)
	for _, u := range d.users {
		vector := make([]float64, factors)
		for k, column := range basis {
			for _, r := range u.past {
				vector[k] = fade*vector[k] + column[r.film]
			}
		}
		normalise(vector)
		e.Users[u.id] = narrow(vector)
	}
	return e
}

// filmBasis finds the basis by subspace iteration. It iterates on the side of the users, who are fewer.
func (d *Data) filmBasis() [][]float64 {
	random := rand.New(rand.NewPCG(1, 2))
	byUser, byFilm := make([][]float64, factors), make([][]float64, factors)
	for k := range byUser {
		for range d.users {
			byUser[k] = append(byUser[k], random.NormFloat64())
		}
	}
	for range rounds {
		for k := range byUser {
			byFilm[k] = d.toFilms(byUser[k])
			byUser[k] = d.toUsers(byFilm[k])
		}
		orthonormalise(byUser)
	}
	orthonormalise(byFilm)
	return byFilm
}

// toFilms multiplies by the transpose of the matrix of users and films, and toUsers by the matrix.
func (d *Data) toFilms(byUser []float64) []float64 {
	byFilm := make([]float64, len(d.films))
	for i, u := range d.users {
		x := byUser[i]
		for _, r := range u.past {
			byFilm[r.film] += x
		}
	}
	return byFilm
}

func (d *Data) toUsers(byFilm []float64) []float64 {
	byUser := make([]float64, len(d.users))
	for i, u := range d.users {
		sum := 0.0
		for _, r := range u.past {
			sum += byFilm[r.film]
		}
		byUser[i] = sum
	}
	return byUser
}

// orthonormalise is modified Gram-Schmidt. Columns beyond the rank become zero.
func orthonormalise(columns [][]float64) {
	for k, column := range columns {
		before := dot(column, column)
		for _, earlier := range columns[:k] {
			along := dot(column, earlier)
			for i, x := range earlier {
				column[i] -= along * x
			}
		}
		if dot(column, column) < 1e-18*before {
			clear(column)
		}
		normalise(column)
	}
}

func normalise(vector []float64) {
	if length := math.Sqrt(dot(vector, vector)); length > 0 {
		for i := range vector {
			vector[i] /= length
		}
	}
}

func dot(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

func narrow(vector []float64) []float32 {
	narrowed := make([]float32, len(vector))
	for i, x := range vector {
		narrowed[i] = float32(x)
	}
	return narrowed
}
