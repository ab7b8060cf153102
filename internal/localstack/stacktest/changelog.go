package stacktest

import (
	"context"
	"database/sql"
	"slices"
	"testing"

	"feeder/internal/localstack"
)

// LoggedDatabase is Database on a server of the test's own, which keeps the log that change data capture reads.
func LoggedDatabase(tb testing.TB, service localstack.Service) (url string, db *sql.DB) {
	tb.Helper()
	const name = "shop"
	logging := map[localstack.Service]string{Postgres: "--wal_level=logical", MySQL: "--log-bin=binlog"}
	s := Private(tb)
	server := &s.Extra[slices.IndexFunc(s.Extra, func(d localstack.Definition) bool { return d.Service == service })]
	usual := server.Command
	server.Command = func(ctx context.Context, in localstack.Instance) (localstack.Command, error) {
		command, err := usual(ctx, in)
		command.Args = append(command.Args, logging[service])
		return command, err
	}
	address := Up(tb, s, service)[0].Address
	if err := administer(tb.Context(), service, address, "CREATE DATABASE "+name); err != nil {
		tb.Fatal(err)
	}
	db, err := openDatabase(service, address, name)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = db.Close() })
	return DatabaseURL(service, address, name), db
}
