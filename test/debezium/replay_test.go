package debezium

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/kafka/message"
	"feeder/internal/record"
)

func TestPostgresValuesAreReadAsTheyWereInserted(t *testing.T) { replay(t, postgres) }

func TestMySQLValuesAreReadAsTheyWereInserted(t *testing.T) { replay(t, mysql) }

// A row is a decoded change, with what its checks need.
type row struct {
	*testing.T
	message.Decoded
	connector, format string
	zone              *time.Location
}

func replay(t *testing.T, d database) {
	t.Helper()
	changes := changesOf(t, d)
	if want := len(connectors) * (1 + len(d.changes())); len(changes) != want {
		t.Fatalf("there are %d changes, and not %d: run with -full -update", len(changes), want)
	}
	// The registry is a stand-in, in which a schema's id is the number of its change.
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(path.Base(r.URL.Path))
		_ = json.NewEncoder(w).Encode(map[string]string{"schema": changes[id].AvroSchema})
	}))
	defer registry.Close()
	decoder := message.NewDecoder(message.Registry{URL: registry.URL}, "")
	zone, err := time.LoadLocation("America/Chicago")
	must(t, err)

	for i, c := range changes {
		connector, _, _ := strings.Cut(c.Topic, ".")
		for format, value := range map[string][]byte{
			"JSON":      []byte(c.JSON),
			"Avro":      append(binary.BigEndian.AppendUint32([]byte{0}, uint32(i)), c.Avro...),
			"bare JSON": []byte(gjson.Get(c.JSON, "payload").Raw),
		} {
			decoded, err := decoder.Decode(t.Context(), value, zone)
			if err != nil || len(decoded.Records) != 1 {
				t.Fatalf("%s as %s: %d records, %v", c.Topic, format, len(decoded.Records), err)
			}
			r := row{T: t, Decoded: decoded, connector: connector, format: format, zone: zone}
			if strings.HasSuffix(c.Topic, ".large") {
				r.checkLarge(d.large)
			} else {
				r.checkTypes(d.columns)
			}
		}
	}
}

func (r row) checkTypes(columns []column) {
	if r.Deleted {
		r.expect(column{sqlType: "the deleted key", as: "key"}, "id", `"3"`)
		return
	}
	for i, c := range columns {
		switch {
		case r.Records[0].Get("note").Str == "null":
			r.expect(c, nameOf(i), "null")
		case r.format != "bare JSON":
			r.expect(c, nameOf(i), c.want)
		case c.sqlType == "numeric" || c.sqlType == "numeric[]":
			r.expect(c, nameOf(i), c.want) // these come with their scale
		case strings.HasPrefix(c.sqlType, "decimal(10,2)") && r.connector != "strings":
			r.expect(c, nameOf(i), "!schemas.enable=true")
		}
	}
}

func (r row) checkLarge(columns []column) {
	for i, c := range columns {
		value := r.Records[0].Get(nameOf(i))
		_, err := r.Value(nameOf(i), value, record.String)
		switch updated := r.Records[0].Get("note").Str == "unchanged"; {
		case !c.isKeptBy(r.connector):
		case !updated && (err != nil || len(value.Raw) < 1500):
			r.Errorf("%s from %s as %s: got %.80s, %v, and not the whole value", c.sqlType, r.connector, r.format, value.Raw, err)
		case updated && c.want == "" && !errors.Is(err, message.ErrUnchanged):
			r.Errorf("%s from %s as %s: %.80s is not taken for the placeholder", c.sqlType, r.connector, r.format, value.Raw)
		case updated && c.want != "":
			if r.format == "bare JSON" {
				c.as = "list<float>"
			}
			r.expect(c, nameOf(i), c.want)
		}
	}
}

func (c column) isKeptBy(connector string) bool {
	return c.only == "" || strings.Contains(c.only, connector)
}

func (r row) expect(c column, name, want string) {
	if !c.isKeptBy(r.connector) {
		return
	}
	got, err := r.read(name, c.as)
	if refusal, refused := strings.CutPrefix(want, "!"); refused && err != nil && strings.Contains(err.Error(), refusal) || err == nil && got.String() == want {
		return
	}
	r.Errorf("%s %s from %s as %s: got %.100s, %v; want %s", c.sqlType, c.literal, r.connector, r.format, got, err, want)
}

func (r row) read(name, typeName string) (_ record.Value, err error) {
	value, as := r.Records[0].Get(name), record.Unknown
	if typeName != "" && typeName != "key" {
		must(r.T, as.UnmarshalText([]byte(typeName)))
	}
	if typeName == "key" {
		as = record.String
		value, err = r.Key(name, value)
	} else {
		value, err = r.Value(name, value, as)
	}
	if err != nil {
		return record.Value{}, err
	}
	if as == record.Unknown {
		var guess record.Guess
		guess.AddJSON(value)
		as = guess.Type()
	}
	return record.ParseJSON(value, as, r.zone)
}
