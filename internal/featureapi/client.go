package featureapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/telemetry"
)

const maxResponseBytes = 64 << 20

// Client asks a deployed service. No error repeats its URL, as that may hold credentials.
type Client struct {
	// URL may end in Path or leave it out. Token may be empty.
	URL, Token string
	HTTP       *http.Client
}

// Expect fails unless the service finds every key, in that version.
func (c Client) Expect(ctx context.Context, pipeline, version string, keys []string) error {
	request := Request{Pipeline: pipeline, Keys: []Key{}}
	for _, key := range keys {
		request.Keys = append(request.Keys, Key(key))
	}
	response, err := c.ask(ctx, request)
	if err != nil {
		return err
	}
	if response.Version != version {
		return fmt.Errorf("serves version %q, not %s", response.Version, version)
	}
	for i, key := range keys {
		if i >= len(response.Results) || !response.Results[i].Found {
			return fmt.Errorf("does not find key %q in version %s", key, version)
		}
	}
	return nil
}

// Ask posts a request to a service that needs no token.
func Ask(ctx context.Context, address string, request Request) (Response, error) {
	return Client{URL: address, HTTP: http.DefaultClient}.ask(ctx, request)
}

func (c Client) ask(ctx context.Context, request Request) (Response, error) {
	endpoint, err := url.Parse(c.URL)
	if err != nil {
		return Response{}, fault.WithoutURL(err)
	}
	if !strings.HasSuffix(endpoint.Path, Path) {
		endpoint = endpoint.JoinPath(Path)
	}
	body, err := json.Marshal(request)
	if err != nil {
		return Response{}, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return Response{}, fault.WithoutURL(err)
	}
	post.Header.Set("Content-Type", "application/json")
	telemetry.Pass(ctx, post.Header)
	if c.Token != "" {
		post.Header.Set("Authorization", "Bearer "+c.Token)
	}
	reply, err := c.HTTP.Do(post)
	if err != nil {
		return Response{}, fault.WithoutURL(err)
	}
	defer reply.Body.Close()

	var answer struct {
		Response
		Error string `json:"error"`
	}
	err = json.NewDecoder(io.LimitReader(reply.Body, maxResponseBytes)).Decode(&answer)
	switch {
	case reply.StatusCode == http.StatusUnauthorized && c.Token == "":
		return Response{}, errors.New("answered " + reply.Status + ", and was sent no token: set serving.token, or its variable")
	case reply.StatusCode != http.StatusOK:
		return Response{}, errors.New(strings.TrimSpace("answered " + reply.Status + " " + answer.Error))
	case err != nil:
		return Response{}, fmt.Errorf("did not answer as feeder-serve does: %w", err)
	}
	return answer.Response, nil
}
