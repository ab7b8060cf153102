package elasticsearch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// object is a JSON object in a request.
type object map[string]any

func (o object) reader() io.Reader {
	text, err := json.Marshal(o)
	if err != nil {
		panic(err) // Requests hold only strings, integers, booleans and collections of them.
	}
	return bytes.NewReader(text)
}

// call decodes the answer to request into reply. If the server said no, the error holds a *failure.
func (s *Store) call(ctx context.Context, request esapi.Request, reply any) error {
	body, err := s.fetch(ctx, request)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, reply); err != nil {
		return fmt.Errorf("read the answer: %w", err)
	}
	return nil
}

// fetch returns the body of the answer, also if that is a no.
func (s *Store) fetch(ctx context.Context, request esapi.Request) ([]byte, error) {
	response, err := request.Do(ctx, s.transport)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.IsError() {
		return body, readFailure(response.StatusCode, body).classified()
	}
	if err != nil {
		return nil, fmt.Errorf("read the answer: %w", err)
	}
	return body, nil
}

// change sends a request that alters the cluster's state, and succeeds only if every node has taken it.
func (s *Store) change(ctx context.Context, request esapi.Request) error {
	var reply struct{ Acknowledged bool }
	if err := s.call(ctx, request, &reply); err != nil {
		return err
	}
	if !reply.Acknowledged {
		return errors.New("the cluster did not acknowledge the change in time")
	}
	return nil
}

// explain is wrap for a defer statement.
func explain(err *error, verb, name string) { *err = wrap(*err, verb, name) }

func wrap(err error, verb, name string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, name, err)
}
