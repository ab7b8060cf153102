package stacktest

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"feeder/internal/localstack"
)

// Postgres is a PostgreSQL server.
const Postgres localstack.Service = "postgres"

const postgresVersion = "18.6"

// Pgvector is Database on a PostgreSQL server of the test's own, which can create the extension "vector".
func Pgvector(tb testing.TB) (url string, db *sql.DB) {
	tb.Helper()
	const version = "0.8.1"
	program := localstack.Program{Name: "pgvector", Version: version, Install: func(ctx context.Context, in *localstack.Installer) error {
		return in.Conda(ctx, "postgresql="+postgresVersion, "pgvector="+version)
	}}
	s := Private(tb)
	s.Extra = []localstack.Definition{postgresFrom(program)}
	return databaseAt(tb, Postgres, Up(tb, s, Postgres)[0].Address)
}

func postgres() localstack.Definition {
	return postgresFrom(localstack.CondaProgram("postgres", "postgresql", postgresVersion))
}

func postgresFrom(program localstack.Program) localstack.Definition {
	return localstack.Definition{
		Service:   Postgres,
		Program:   program,
		Ports:     localstack.Ports{localstack.MainPort: 0},
		Listening: "database system is ready to accept connections",
		Probe:     probeDatabase(Postgres),
		// SIGTERM would wait for every client to leave.
		StopSignal: syscall.SIGINT,
		Command: func(ctx context.Context, in localstack.Instance) (localstack.Command, error) {
			if in.Fresh {
				if err := initPostgres(ctx, in, in.Path(program, "bin", "initdb")); err != nil {
					return localstack.Command{}, err
				}
			}
			return localstack.Unprivileged(ctx, localstack.Command{Args: []string{
				in.Path(program, "bin", "postgres"), "-D", in.Data,
				"-h", localstack.Host, "-p", in.Ports.Number(localstack.MainPort), "--unix_socket_directories=",
				"--shared_buffers=32MB", "--fsync=off", "--synchronous_commit=off", "--full_page_writes=off",
				"--timezone=" + serverZone,
			}})
		},
	}
}

func initPostgres(ctx context.Context, in localstack.Instance, initdb string) error {
	passwordFile := filepath.Join(in.Dir, "password")
	if err := os.WriteFile(passwordFile, []byte(databasePassword), 0o600); err != nil {
		return err
	}
	command, err := localstack.Unprivileged(ctx, localstack.Command{Args: []string{
		initdb, "--pgdata", in.Data, "--username", databaseUser, "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync",
	}})
	if err != nil {
		return err
	}
	return command.Run(ctx, in.Dir)
}

func openPostgres(address, name string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(DatabaseURL(Postgres, address, name) + "?sslmode=disable&timezone=UTC")
	if err != nil {
		return nil, err
	}
	return stdlib.OpenDB(*config), nil
}
