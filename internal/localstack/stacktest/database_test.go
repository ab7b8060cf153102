package stacktest

import (
	"testing"

	"feeder/internal/localstack"
)

func TestEachDatabaseStartsEmpty(t *testing.T) {
	for _, service := range []localstack.Service{Postgres, MySQL} {
		t.Run(string(service), func(t *testing.T) {
			for range 2 {
				_, db := Database(t, service)
				_, err := db.ExecContext(t.Context(), "CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
				check(t, err)
			}
		})
	}
}
