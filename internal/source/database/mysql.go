package database

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"feeder/internal/fault"
)

type mysqlServer struct{ config *mysql.Config }

// mysqlOptions are the driver's options that cannot change how a value is read.
var mysqlOptions = []string{
	"tls", "timeout", "readTimeout", "writeTimeout", "compress",
	"allowCleartextPasswords", "allowNativePasswords", "connectionAttributes",
}

func newMySQL(u *url.URL) (mysqlServer, error) {
	if u.Hostname() == "" || len(u.Path) < 2 {
		return mysqlServer{}, incompleteURL(u)
	}
	options := url.Values{"tls": {"preferred"}, "timeout": {connectTimeout.String()}, "tinyInt1IsBool": {"false"}}
	for name, values := range u.Query() {
		if !slices.Contains(mysqlOptions, name) {
			return mysqlServer{}, fault.Config.Errorf("the database URL has the option %q; MySQL takes: %s", name, strings.Join(mysqlOptions, ", "))
		}
		options[name] = values
	}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config, err := mysql.ParseDSN("tcp(" + address + ")/?" + options.Encode())
	if err != nil {
		return mysqlServer{}, fault.Config.Errorf("the database URL: %w", err)
	}
	config.User, config.DBName, config.Logger = u.User.Username(), u.Path[1:], &mysql.NopLogger{}
	config.Passwd, _ = u.User.Password()
	return mysqlServer{config}, nil
}

func (mysqlServer) syntax() syntax { return mysqlSyntax }

// bind passes no number as a bare string, which MySQL may compare as a double.
func (mysqlServer) bind(_ int, c column, text string) (string, any) {
	switch c.kind {
	case integer:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return "?", n
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return "?", n
		}
	case decimal:
		return fmt.Sprintf("CAST(? AS DECIMAL(65, %d))", c.scale), text
	case single, double:
		if f, err := strconv.ParseFloat(text, c.kind.bits()); err == nil {
			return "?", f
		}
	case byteString:
		return "UNHEX(?)", hex.EncodeToString([]byte(text))
	default:
	}
	return "?", text
}

func (mysqlServer) digest(expressions []string) string {
	return "SHA2(JSON_ARRAY(" + strings.Join(expressions, ", ") + "), 256)"
}

// mysqlSettings undoes the server settings that would cut results short without an error, pad
// a CHAR, or sort long keys by their start alone. It lets zero and invalid dates be bound, to page past
// them, and gives a slow reader of a snapshot time.
const mysqlSettings = `SET NAMES utf8mb4, SESSION time_zone = '+00:00',
	sql_select_limit = 18446744073709551615, sql_auto_is_null = 0,
	group_concat_max_len = 67108864,
	max_sort_length = 16384,
	sort_buffer_size = 16777216,
	net_write_timeout = 3600,
	sql_mode = CONCAT(REPLACE(REPLACE(REPLACE(REPLACE(@@sql_mode,
		'TRADITIONAL', ''), 'NO_ZERO_DATE', ''), 'NO_ZERO_IN_DATE', ''), 'PAD_CHAR_TO_FULL_LENGTH', ''), ',ALLOW_INVALID_DATES')`

// mysqlIdentity tells apart the servers behind one address.
const mysqlIdentity = "CONCAT_WS(':', @@hostname, @@port, @@server_id)"

type mysqlSession struct {
	server mysqlServer
	db     *sql.DB
	conn   *sql.Conn
	socket net.Conn
	// id and identity say which connection this is, to which server.
	id       uint64
	identity string
}

func (m mysqlServer) connect(ctx context.Context) (session, error) {
	s, err := m.dial(ctx)
	if err != nil {
		return nil, err
	}
	for _, setting := range []string{mysqlSettings, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"} {
		if err := s.exec(ctx, setting); err != nil {
			s.hangUp()
			return nil, err
		}
	}
	return s, nil
}

func (m mysqlServer) dial(ctx context.Context) (*mysqlSession, error) {
	s, config := &mysqlSession{server: m}, m.config.Clone()
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		s.socket, err = new(net.Dialer).DialContext(ctx, network, address)
		return s.socket, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	s.db = sql.OpenDB(connector)
	if s.conn, err = s.db.Conn(ctx); err != nil {
		_ = s.db.Close()
		return nil, err
	}
	if err := s.conn.QueryRowContext(ctx, "SELECT CONNECTION_ID(), "+mysqlIdentity+" LIMIT 1").Scan(&s.id, &s.identity); err != nil {
		s.hangUp()
		return nil, err
	}
	return s, nil
}

func (s *mysqlSession) exec(ctx context.Context, text string) error {
	_, err := s.conn.ExecContext(ctx, text)
	return err
}

func (s *mysqlSession) begin(ctx context.Context) error {
	return s.exec(ctx, "START TRANSACTION READ ONLY")
}

func (s *mysqlSession) commit(ctx context.Context) error { return s.exec(ctx, "COMMIT") }

// query prepares even a statement without arguments, since the text protocol rounds a FLOAT.
func (s *mysqlSession) query(ctx context.Context, st statement, each func(row) error) error {
	prepared, err := s.conn.PrepareContext(ctx, st.text)
	if err != nil {
		return err
	}
	defer prepared.Close()
	rows, err := prepared.QueryContext(ctx, st.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	targets := make([]any, len(names))
	for rows.Next() {
		r := make(row, len(names))
		for i := range r {
			targets[i] = &r[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := each(r); err != nil {
			// With the socket open, closing the rows would read all the rest.
			_ = s.socket.Close()
			return err
		}
	}
	return rows.Err()
}

// close kills an interrupted query, which MySQL would otherwise run to its end.
func (s *mysqlSession) close(ctx context.Context) {
	s.hangUp()
	if ctx.Err() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	if other, err := s.server.dial(ctx); err == nil {
		if other.identity == s.identity && other.id > s.id {
			_ = other.exec(ctx, "KILL QUERY "+strconv.FormatUint(s.id, 10))
		}
		other.hangUp()
	}
}

func (s *mysqlSession) hangUp() {
	_ = s.conn.Close()
	_ = s.db.Close()
}

var mysqlKinds = map[string]kind{
	"TINYINT": integer, "SMALLINT": integer, "MEDIUMINT": integer, "INT": integer, "BIGINT": integer, "YEAR": integer, "BIT": integer,
	"FLOAT": single, "DOUBLE": double, "DECIMAL": decimal,
	"CHAR": text, "VARCHAR": text, "TINYTEXT": text, "TEXT": text, "MEDIUMTEXT": text, "LONGTEXT": text, "ENUM": text, "NULL": text,
	"SET": set, "JSON": document, "DATE": date, "DATETIME": wallTime, "TIMESTAMP": instant, "TIME": text, "VECTOR": packedVector,
	"BINARY": byteString, "VARBINARY": byteString,
	"TINYBLOB": byteString, "BLOB": byteString, "MEDIUMBLOB": byteString, "LONGBLOB": byteString,
}

func mysqlConversion(c column) string {
	name := mysqlSyntax.quote(c.name)
	switch {
	case c.kind == byteString:
		return fmt.Sprintf("HEX(%s), BIN_TO_UUID(%[1]s) or, for swapped UUIDs, BIN_TO_UUID(%[1]s, 1)", name)
	case c.typeName == "geometry":
		return "ST_AsText(" + name + ")"
	}
	return "CAST(" + name + " AS CHAR)"
}

func (s *mysqlSession) describe(ctx context.Context, from string) ([]column, error) {
	rows, err := s.conn.QueryContext(ctx, "SELECT * FROM "+from+" LIMIT 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	columns := make([]column, len(types))
	for i, t := range types {
		name := t.DatabaseTypeName()
		c := column{
			name: t.Name(), expr: mysqlSyntax.column(t.Name()),
			typeName: strings.ToLower(name), kind: mysqlKinds[strings.TrimPrefix(name, "UNSIGNED ")],
		}
		c.long, c.conversion = strings.HasSuffix(name, "BLOB"), mysqlConversion(c)
		switch name {
		case "VECTOR":
			// The digest of a row takes bytes, and no vector.
			c.expr = "CAST(" + c.expr + " AS BINARY)"
		case "BINARY":
			c.padding = "\x00"
		case "DECIMAL":
			_, scale, _ := t.DecimalSize()
			c.scale = int(scale)
		case "TIMESTAMP":
			// An earlier bound would be compared as the zero date.
			c.least = "1970-01-01 00:00:01"
		case "BIT", "YEAR":
			c.expr = "(" + c.expr + " + 0)"
		case "ENUM", "SET":
			// These sort by their number but compare by their text, which would skip rows.
			c.expr = "CAST(" + c.expr + " AS CHAR)"
		}
		columns[i] = c
	}
	return columns, rows.Err()
}
