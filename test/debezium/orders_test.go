package debezium

import (
	"slices"
	"testing"

	"feeder/internal/kafka/message"
)

// The saved changes of these statements also go through a whole pipeline, in the tests of the parent folder.
const orders = `CREATE TABLE orders (id int PRIMARY KEY, customer int NOT NULL, amount decimal(10,2) NOT NULL, placed timestamp NOT NULL);
	INSERT INTO orders VALUES (1, 1, 10, '2026-03-01 10:00:00');`

var orderChanges = []string{
	"INSERT INTO orders VALUES (2, 1, 5, '2026-03-02 10:00:00')",
	"INSERT INTO orders VALUES (3, 1, 20.5, '2026-03-02 11:00:00')",
	"UPDATE orders SET amount = 7 WHERE id = 2",
	"UPDATE orders SET amount = 5 WHERE id = 2",
	"UPDATE orders SET amount = 7 WHERE id = 2",
	"UPDATE orders SET customer = 2 WHERE id = 3",
	"DELETE FROM orders WHERE id = 2",
	"INSERT INTO orders VALUES (2, 1, 300, '2026-03-02 10:00:00')",
	"DELETE FROM orders WHERE id = 1",
}

func TestEachOfPostgresChangesHasItsOwnPosition(t *testing.T) {
	onlyKeys := []string{
		"ALTER TABLE orders REPLICA IDENTITY DEFAULT; UPDATE orders SET amount = 1 WHERE id = 2",
		"DELETE FROM orders WHERE id = 3",
	}
	checkPositions(t, postgres, orders+"ALTER TABLE orders REPLICA IDENTITY FULL", slices.Concat(orderChanges, onlyKeys))
}

func TestEachOfMySQLsChangesHasItsOwnPosition(t *testing.T) {
	checkPositions(t, mysql, orders, orderChanges)
}

func checkPositions(t *testing.T, d database, setup string, statements []string) {
	t.Helper()
	decoder, positions := message.NewDecoder(message.Registry{}, ""), map[string]bool{}
	for _, c := range changesAfter(t, d, string(d.service)+"-orders", setup, statements) {
		decoded, err := decoder.Decode(t.Context(), []byte(c.JSON), nil)
		must(t, err)
		if position := decoded.Position(); decoded.Op != "r" && position != "" {
			positions[position] = true
		}
	}
	if len(positions) != len(statements) {
		t.Errorf("%d changes have the positions %v", len(statements), positions)
	}
}
