package message

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hamba/avro/v2"

	"feeder/internal/fault"
)

const (
	registryTimeout = 10 * time.Second
	// refusalLife is how long an id stays known as unusable.
	refusalLife    = 10 * time.Second
	maxSchemas     = 4096
	maxSchemaBytes = 8 << 20
	maxReferences  = 256
	// schemaNotFound is the registry's own code. A 404 without it comes from a wrong URL.
	schemaNotFound = 40403
)

// Registry is a Confluent-style schema registry. The zero value is none.
type Registry struct {
	URL, Username, Password string
	TLS                     *tls.Config
}

// schemas is a registry with a cache.
type schemas struct {
	Registry
	client *http.Client

	mu    sync.RWMutex
	known map[uint32]lookup
}

// lookup is a schema, which never changes, or a fault.BadInput error that holds until a time.
type lookup struct {
	schema  avro.Schema
	meaning meaning
	err     error
	until   time.Time
}

// registered is the registry's answer.
type registered struct {
	Schema     string      `json:"schema"`
	Type       string      `json:"schemaType"`
	References []reference `json:"references"`
	ErrorCode  int         `json:"error_code"`
}

type reference struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

var errUnknownSchema = errors.New("the registry does not know it")

func newSchemas(registry Registry) *schemas {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: registry.TLS, IdleConnTimeout: registryTimeout}
	return &schemas{Registry: registry, client: &http.Client{Transport: transport, Timeout: registryTimeout}, known: map[uint32]lookup{}}
}

// get returns the Avro schema of an id, which is nil if the id is that of a JSON Schema.
func (s *schemas) get(ctx context.Context, id uint32) (lookup, error) {
	if s.URL == "" {
		return lookup{}, fault.BadInput.Errorf("the message looks like Avro of schema %d, but the connection names no schema registry", id)
	}
	s.mu.RLock()
	found, ok := s.known[id]
	s.mu.RUnlock()
	if ok && (found.err == nil || time.Now().Before(found.until)) {
		return found, found.err
	}

	schema, err := s.load(ctx, id)
	if err != nil {
		if err = fmt.Errorf("schema %d: %w", id, err); fault.KindOf(err) != fault.BadInput {
			return lookup{}, err
		}
	}
	found = lookup{schema: schema, err: err, until: time.Now().Add(refusalLife)}
	if schema != nil {
		found.meaning = describeAvro(schema, map[*avro.RecordSchema]meaning{})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.known) >= maxSchemas {
		clear(s.known)
	}
	s.known[id] = found
	return found, err
}

func (s *schemas) load(ctx context.Context, id uint32) (avro.Schema, error) {
	// The registry's ids are signed, and it has no code for a number that it cannot parse.
	answer, err := s.ask(ctx, fmt.Sprintf("/schemas/ids/%d", int32(id)))
	switch {
	case errors.Is(err, errUnknownSchema):
		return nil, fault.BadInput.Errorf("%w", err)
	case err != nil:
		return nil, err
	case answer.Type == "JSON":
		return nil, nil
	case answer.Type != "" && answer.Type != "AVRO":
		return nil, fault.BadInput.Errorf("its type is %.20q, and only Avro and JSON are read", answer.Type)
	}
	// Each id has its own names, since two versions of a record share one.
	return s.parse(ctx, answer, &avro.SchemaCache{}, map[reference]bool{})
}

// parse adds a schema to names, after those that it refers to.
func (s *schemas) parse(ctx context.Context, answer registered, names *avro.SchemaCache, seen map[reference]bool) (avro.Schema, error) {
	for _, ref := range answer.References {
		if seen[ref] {
			continue
		}
		seen[ref] = true
		if len(seen) > maxReferences {
			return nil, fault.BadInput.Errorf("it refers to more than %d others", maxReferences)
		}
		referred, err := s.ask(ctx, fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(ref.Subject), ref.Version))
		if err == nil {
			_, err = s.parse(ctx, referred, names, seen)
		}
		if err != nil {
			return nil, fmt.Errorf("reference to version %d of %q: %w", ref.Version, ref.Subject, err)
		}
	}
	schema, err := parseAvro(answer.Schema, names)
	if err != nil {
		return nil, fault.BadInput.Errorf("it is not a valid Avro schema: %w", err)
	}
	return schema, nil
}

func (s *schemas) ask(ctx context.Context, path string) (registered, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(s.URL, "/")+path, nil)
	if err != nil {
		// The error would quote the URL, with any password in it.
		return registered{}, fault.Config.Errorf("the schema registry's URL is not valid")
	}
	place := "the schema registry at " + request.URL.Host
	request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json")
	if s.Username != "" || s.Password != "" {
		request.SetBasicAuth(s.Username, s.Password)
	}
	response, err := s.client.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return registered{}, fault.Config.Errorf("%s: check the TLS settings: %w", place, untrusted)
	}
	if err != nil {
		return registered{}, fmt.Errorf("%s: %w", place, errors.Unwrap(err))
	}
	defer response.Body.Close()

	var answer registered
	body := &io.LimitedReader{R: response.Body, N: maxSchemaBytes}
	err = json.NewDecoder(body).Decode(&answer)
	switch status := response.StatusCode; {
	case status == http.StatusNotFound && answer.ErrorCode == schemaNotFound:
		return answer, errUnknownSchema
	case status == http.StatusNotFound:
		return answer, fault.Config.Errorf("%s answered 404 for %s: check its URL", place, path)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return answer, fault.Config.Errorf("%s answered %d: check its username and password", place, status)
	case status != http.StatusOK:
		return answer, fmt.Errorf("%s answered %d", place, status)
	case errors.Is(err, io.ErrUnexpectedEOF) && body.N == 0:
		return answer, fault.BadInput.Errorf("it is larger than %d MiB, which is the limit", maxSchemaBytes>>20)
	case err != nil:
		return answer, fmt.Errorf("%s: reading its answer: %w", place, err)
	case answer.Schema == "":
		return answer, fmt.Errorf("%s answered without a schema: check its URL", place)
	}
	return answer, nil
}
