package chaos

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"feeder/internal/kafka"
)

// clickers is how many users have events.
const clickers = 10

type clicks [clickers]int64

func (c clicks) of(user int) int64 {
	if user >= clickers {
		return 0
	}
	return c[user]
}

// events are clicks. Each edition of users counts all that came before it, so every version must give the same sums.
type events struct {
	*campaign
	mu        sync.Mutex
	count     int
	sent      clicks
	today     int
	baselines map[int]clicks
}

// publishTotals gives totals its only baseline, of no clicks. No later one can make up for an event that a fault loses.
func (e *events) publishTotals() {
	partition := "totals/dt=" + day(1).Format(time.DateOnly)
	e.write(partition+"/part-0.csv", "id,clicks\n"+strings.Join(numbers(clickers), ",0\n")+",0\n")
	e.write(partition+"/_SUCCESS", "")
	e.await("11", "totals has a green run", func() bool {
		code, _ := e.command("run", "totals")
		return code == 0
	})
}

// checkTotals gives the consumer time for as long as the sums move.
func (e *events) checkTotals() {
	var got clicks
	for since := time.Now(); got != e.sent && e.ctx.Err() == nil; sleep(e.ctx, 500*time.Millisecond) {
		before := got
		_, users, _ := e.feeder(e.ctx, append([]string{"get", "totals"}, numbers(clickers)...)...)
		for user, line := range users {
			got[user] = line.Get("value.clicks").Int()
		}
		if got != before {
			since = time.Now()
		} else if time.Since(since) > patience/2 {
			e.violate("8", "totals has %d clicks, and %d were sent", got, e.sent)
		}
	}
}

// cut ends the edition's day, and returns its baseline.
func (e *events) cut(edition int) clicks {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.today, e.baselines[edition] = edition+1, e.sent
	return e.sent
}

// send makes one event, and sends every third twice.
func (e *events) send() {
	e.mu.Lock()
	e.count++
	n, user := e.count, e.count*7%clickers
	e.sent[user] += int64(1 + n%3)
	at := day(e.today).Add(12 * time.Hour).Format(time.RFC3339)
	e.mu.Unlock()
	message := fmt.Sprintf(`{"event":"e%d","id":%d,"at":%q,"clicks":%d}`, n, user, at, 1+n%3)
	e.produce("events", message)
	if n%3 == 0 {
		e.produce("events", message)
	}
}

func (c *campaign) produce(topic, message string) {
	c.await("11", "Kafka takes a message", func() bool {
		return c.kafka.Produce(c.ctx, c.name+"-"+topic, kafka.Record{Value: []byte(message)}) == nil
	})
}

func (e *events) check(edition, user int, sum int64) {
	e.mu.Lock()
	least, most := e.baselines[edition].of(user), e.sent.of(user)
	e.mu.Unlock()
	if sum < least || sum > most {
		e.violate("8", "user %d has %d clicks in edition %d, whose baseline has %d, and %d were sent", user, sum, edition, least, most)
	}
}

// settled sends some more, which no baseline has, and waits for exact sums. It then does so again on the version before.
func (e *events) settled() bool {
	users := e.datasets[0]
	exact := func() bool {
		answer, _ := users.check(users.all[:clickers])
		var got clicks
		for user, sum := range answer.Get("results.#.value.clicks").Array() {
			got[user] = sum.Int()
		}
		return got == e.sent
	}
	for range 2 * clickers {
		e.send()
	}
	e.await("8", "every event is counted", exact)
	e.checkTotals()
	users.beforeRollback()
	if code, _ := e.command("rollback", "users"); code != 0 {
		return false
	}
	e.await("8", "every event is counted after a rollback", exact)
	return true
}
