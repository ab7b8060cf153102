package database

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"feeder/internal/fault"
)

// explain names the source in an error and says whether trying again can help.
// Only the text of a driver's error is kept, because its fields may hold the password.
func (f *Feed) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", f.name, ctx.Err())
	}
	if fault.KindOf(err) != "" {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	text := redact(err.Error(), f.secrets)
	if kind := classify(err); kind != "" {
		return kind.Errorf("%s: %s", f.name, text)
	}
	return fmt.Errorf("%s: %s", f.name, text)
}

func redact(text string, secrets []string) string {
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "xxxxx")
	}
	return text
}

// classify leaves whatever it does not know transient.
func classify(err error) fault.Kind {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return classifyState(e.Code)
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		if kind, listed := mysqlFaults[e.Number]; listed {
			return kind
		}
		return classifyState(string(e.SQLState[:]))
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	mismatches := []error{mysql.ErrNoTLS, mysql.ErrCleartextPassword, mysql.ErrNativePassword, mysql.ErrOldPassword, mysql.ErrUnknownPlugin}
	if untrusted || slices.ContainsFunc(mismatches, func(target error) bool { return errors.Is(err, target) }) {
		return fault.Config
	}
	return ""
}

// classifyState goes by the class of a standard SQLSTATE.
func classifyState(state string) fault.Kind {
	const writeWhileReadOnly = "25006"
	switch class := state[:min(2, len(state))]; {
	case class == "28", class == "42", class == "3D", class == "3F", class == "0A", state == writeWhileReadOnly:
		return fault.Config // login, syntax or access, database, schema, unsupported feature
	case class == "21", class == "22":
		return fault.BadInput // the query fails on some row
	default:
		return ""
	}
}

// mysqlFaults holds the errors whose SQLSTATE misleads or says nothing.
var mysqlFaults = map[uint16]fault.Kind{
	1203: "",           // too many connections for this user
	1226: "",           // the user's resource limit
	1052: fault.Config, // ambiguous column
	1111: fault.Config, // misplaced aggregate
	1130: fault.Config, // host not allowed
	1193: fault.Config, // unknown variable
	1267: fault.Config, // mixed collations
	1271: fault.Config, // mixed collations
	1356: fault.Config, // broken view
	1449: fault.Config, // a view's definer is gone
	1525: fault.Config, // malformed literal
	1820: fault.Config, // expired password
	1862: fault.Config, // expired password
	3118: fault.Config, // locked account
	3159: fault.Config, // TLS required
}
