package stacktest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"feeder/internal/localstack"
)

const (
	databaseUser     = "tester"
	databasePassword = "pw-for-tests"

	// The servers keep an odd zone, so that code which relies on theirs fails its tests.
	serverZone   = "Asia/Kathmandu"
	serverOffset = "+05:45"
)

// Database returns a new, empty database on the shared Postgres or MySQL server, and drops it
// when the test ends. The URL has a user and a password. The sessions of db are in UTC, and
// an Exec without arguments may hold several statements.
func Database(tb testing.TB, service localstack.Service) (url string, db *sql.DB) {
	tb.Helper()
	return databaseAt(tb, service, Address(tb, service))
}

func databaseAt(tb testing.TB, service localstack.Service, address string) (url string, db *sql.DB) {
	tb.Helper()
	name := strings.ReplaceAll(Site(tb), "-", "_")
	if err := administer(tb.Context(), service, address, "CREATE DATABASE "+name); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		drop := "DROP DATABASE " + name
		if service == Postgres {
			drop += " WITH (FORCE)"
		}
		if err := administer(context.Background(), service, address, drop); err != nil {
			tb.Error(err)
		}
	})
	db, err := openDatabase(service, address, name)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = db.Close() })
	return DatabaseURL(service, address, name), db
}

// DatabaseURL returns the URL of a database on a test server, with its user and password.
func DatabaseURL(service localstack.Service, address, name string) string {
	return fmt.Sprintf("%s://%s:%s@%s/%s", service, databaseUser, databasePassword, address, name)
}

func openDatabase(service localstack.Service, address, name string) (*sql.DB, error) {
	switch service {
	case Postgres:
		return openPostgres(address, name)
	case MySQL:
		return openMySQL(address, name)
	default:
		return nil, fmt.Errorf("%s is not a database", service)
	}
}

// administer runs a statement in the server's own database, which has the service's name.
func administer(ctx context.Context, service localstack.Service, address, statement string) error {
	db, err := openDatabase(service, address, string(service))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, statement)
	return errors.Join(err, db.Close())
}

func probeDatabase(service localstack.Service) func(context.Context, localstack.Ports) error {
	return func(ctx context.Context, ports localstack.Ports) error {
		return administer(ctx, service, ports.Address(localstack.MainPort), "SELECT 1")
	}
}
