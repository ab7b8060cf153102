package database

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"feeder/internal/fault"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func TestMistakesAreConfigFaults(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
		s.check(s.failure(s.feed(table, ""), byID))
		for _, from := range []spec.Database{
			{Table: "absent"}, {Table: "absent.t"}, {Query: "SELEC 1"}, {Query: "SELECT absent FROM t"}, {Query: "SELECT id FROM t, t AS u"},
			{Query: "SELECT id FROM t; SELECT 1"}, {Query: "SELECT id FROM t FOR UPDATE"},
		} {
			wantFault(s, s.failure(s.feed(from, ""), byID), fault.Config)
		}
		good := s.url
		s.url = good + "_absent"
		wantFault(s, s.failure(s.feed(table, ""), byID), fault.Config, "_absent")

		u, err := url.Parse(good)
		s.check(err)
		u.User = url.UserPassword(u.User.Username(), "wr@ng/secret")
		s.url = u.String()
		err = s.failure(s.feed(table, ""), byID)
		wantFault(s, err, fault.Config)
		equal(s, strings.Contains(err.Error(), "secret"), false)
	})
}

func TestBadURLsAreRefusedWithoutThePassword(t *testing.T) {
	for _, address := range []string{
		"postgres://u:12/secret@127.0.0.1/db", "postgres://u:secret%zz@127.0.0.1/db", "mysql://u:12?secret@127.0.0.1/db", "mysql://u:1#secret@127.0.0.1/db",
		"postgres://u:secret@/db", "postgres://u:secret@127.0.0.1", "oracle://u:secret@127.0.0.1/db", "u:secret@tcp(127.0.0.1)/db",
		"mysql://u:secret@127.0.0.1/db?parseTime=true", "mysql://u:secret@127.0.0.1/db?tls=maybe",
	} {
		_, err := New(spec.Source{Database: table}, address, "")
		if fault.KindOf(err) != fault.Config || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", address, err)
		}
	}
	p, err := newPostgres(&url.URL{Scheme: "postgres", User: url.UserPassword("u", "a secret"), Host: "127.0.0.1", Path: "/db", RawQuery: "sslmode=maybe"})
	if err == nil {
		_, err = p.config()
	}
	wantFault(t, err, fault.Config, "sslmode")
	equal(t, strings.Contains(err.Error(), "secret"), false)
}

func TestTheEnvironmentCannotRedirectPostgres(t *testing.T) {
	services := filepath.Join(t.TempDir(), "services")
	if err := os.WriteFile(services, []byte("[other]\nhost=service.invalid\nport=7\ndbname=other\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"PGHOST": "env.invalid", "PGPORT": "9", "PGDATABASE": "other", "PGOPTIONS": "-c search_path=other", "PGSERVICE": "other", "PGSERVICEFILE": services,
	} {
		t.Setenv(name, value)
	}
	f, err := New(spec.Source{Database: table}, "postgresql://u:p@ss@db.invalid/mine", "")
	if err != nil {
		t.Fatal(err)
	}
	config, err := f.dialect.(postgres).config()
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []any{config.Host, config.Port, config.Database, config.Password, config.RuntimeParams["options"]},
		[]any{"db.invalid", uint16(5432), "mine", "p@ss", ""})
}

func TestOverloadIsTransient(t *testing.T) {
	for _, err := range []error{
		&pgconn.PgError{Code: "53300"}, &pgconn.PgError{Code: "40P01"}, &pgconn.PgError{Code: "57014"}, &pgconn.PgError{Code: "57P03"},
		&mysql.MySQLError{Number: 1040}, &mysql.MySQLError{Number: 1213, SQLState: [5]byte([]byte("40001"))},
		&mysql.MySQLError{Number: 1203, SQLState: [5]byte([]byte("42000"))}, &mysql.MySQLError{Number: 3024, SQLState: [5]byte([]byte("HY000"))},
	} {
		equal(t, classify(err), "")
	}
}

// others returns the ids of the other connections to this database that are running a statement.
func (s server) others() []string {
	s.Helper()
	rows, err := s.db.QueryContext(s.Context(), s.pick(
		"SELECT pid FROM pg_stat_activity WHERE datname = $1 AND state = 'active' AND backend_type = 'client backend' AND pid <> pg_backend_pid()",
		"SELECT id FROM information_schema.processlist WHERE db = ? AND command = 'Execute' AND id <> CONNECTION_ID()"), path.Base(s.url))
	s.check(err)
	defer rows.Close()
	var ids []string
	for rows.Next() {
		var id string
		s.check(rows.Scan(&id))
		ids = append(ids, id)
	}
	s.check(rows.Err())
	return ids
}

func TestALostConnectionIsNeverTheEndOfTheData(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int); INSERT INTO t SELECT n FROM " + s.numbers(1000))
		f := s.feed(spec.Database{Query: "SELECT a.id FROM t a, t b, t c"}, "")
		var last error
		killed := false
		for _, last = range f.Scan(s.Context(), source.Query{Want: byID, Snapshot: true}) {
			if !killed {
				s.check(last)
				id := s.others()[0]
				s.exec(s.pick("SELECT pg_terminate_backend("+id+")", "KILL "+id))
				killed = true
			}
		}
		wantFault(s, last, "")
	})
}

func TestCancellingStopsAHungQuery(t *testing.T) {
	onBoth(t, func(s server) {
		s.exec("CREATE TABLE t (id int); INSERT INTO t SELECT n FROM " + s.numbers(1000))
		f := s.feed(spec.Database{Query: "SELECT a.id FROM t a, t b, t c, t d WHERE a.id + b.id + c.id + d.id < 0"}, "id")
		ctx, cancel := context.WithCancel(s.Context())
		defer cancel()
		ended := make(chan error, 1)
		go func() {
			_, err := f.Head(ctx, source.HeadRequest{Now: now})
			ended <- err
		}()
		for started := false; !started; {
			started = len(s.others()) > 0 || len(ended) > 0
		}
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			s.Fatalf("got %v", err)
		}
		for running := true; running; {
			running = len(s.others()) > 0
		}
	})
}

func TestACursorBeyondInt64FailsTheRun(t *testing.T) {
	s := on(t, stacktest.MySQL)
	s.exec("CREATE TABLE t (id bigint unsigned); INSERT INTO t VALUES (1), (18446744073709551615)")
	wantFault(t, s.failure(s.feed(table, "id"), byID), fault.BadInput, "int64")
}
