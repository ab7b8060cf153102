package chaos

import (
	"fmt"
	"sync"
)

const genres = 8

// tags is a source in which each edition changes a quarter of the rows, and deletes a few.
type tags struct {
	*campaign
	tries int

	mu     sync.Mutex
	landed int
	// floor is the edition of the last green run, and seen the newest that each document has shown.
	floor int
	seen  [items]int
}

// stamp returns the edition, up to the given one, that last changed a row.
func stamp(id, edition int) int { return max(edition-(id+edition)%4, 1) }

func deleted(id, stamp int) bool { return stamp > 1 && (id/4+stamp)%40 == 0 }

func (g *tags) land() {
	g.mu.Lock()
	g.landed++
	g.mu.Unlock()
	g.write("tags.csv", tagsEdition(g.landed))
}

func tagsEdition(edition int) string {
	text := []byte("id,genres,edition,seq,deleted\n")
	for id := range items {
		at := stamp(id, edition)
		text = fmt.Appendf(text, "%d,g%d,%d,%d,%t\n", id, (id+at)%genres, at, at*items+id, deleted(id, at))
	}
	return string(text)
}

// sync reports whether its run was green. It tries each edition three times, so that new changes do not cover up lost ones.
func (g *tags) sync() bool {
	if g.tries%3 == 0 {
		g.land()
	}
	g.tries++
	code, receipt := g.command("run", "tags")
	if code == exitHeld {
		g.violate("2", "tags: sound edition %d was held: %s", g.landed, receipt.Get("error"))
	}
	if code != 0 {
		return false
	}
	g.mu.Lock()
	g.floor, g.tries = g.landed, 0
	g.mu.Unlock()
	g.check()
	if g.landed%5 == 0 {
		if code, receipt := g.command("reconcile", "tags"); receipt.Get("outcome").Str == "differs" {
			g.violate("7", "tags: after a green run, reconciling gives exit code %d and %s", code, receipt.Get("differences"))
		}
	}
	return true
}

// check reads every document, and reports whether it could.
func (g *tags) check() bool {
	g.mu.Lock()
	floor, seen := g.floor, g.seen
	g.mu.Unlock()
	code, documents, _ := g.feeder(g.ctx, append([]string{"get", "tags"}, numbers(items)...)...)
	if code != 0 || len(documents) != items {
		g.tally(readsHeading, "tags: no answer")
		return false
	}
	g.tally(readsHeading, "tags")
	g.mu.Lock()
	defer g.mu.Unlock()
	for id, document := range documents {
		at, least := editionColumn(document.Get("value")), max(stamp(id, floor), seen[id])
		switch found := document.Get("found").Bool(); {
		case !found && !deletedSince(id, least, g.landed):
			g.violate("7", "tags: document %d is missing after a green run of edition %d", id, floor)
		case !found:
		case at < stamp(id, floor):
			g.violate("7", "tags: document %d is of edition %d after a green run of edition %d", id, at, floor)
		case at < seen[id]:
			g.violate("6", "tags: document %d went back from edition %d to %d", id, seen[id], at)
		case deleted(id, at) || document.Get("value.genres.0").Str != fmt.Sprint("g", (id+at)%genres):
			g.violate("9", "tags: document %d is %s", id, document)
		}
		g.seen[id] = max(g.seen[id], at)
	}
	return true
}

func deletedSince(id, from, to int) bool {
	for edition := from; edition <= to; edition++ {
		if deleted(id, stamp(id, edition)) {
			return true
		}
	}
	return false
}
