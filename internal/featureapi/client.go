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

	"feeder/internal/telemetry"
)

const maxResponseBytes = 64 << 20

// Ask posts a request to the service at address, which may end in Path or leave it out.
// No error repeats the address, as it may hold credentials.
func Ask(ctx context.Context, address string, request Request) (Response, error) {
	endpoint, err := url.Parse(address)
	if err != nil {
		return Response{}, withoutURL(err)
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
		return Response{}, withoutURL(err)
	}
	post.Header.Set("Content-Type", "application/json")
	telemetry.Pass(ctx, post.Header)
	reply, err := http.DefaultClient.Do(post)
	if err != nil {
		return Response{}, withoutURL(err)
	}
	defer reply.Body.Close()

	var answer struct {
		Response
		Failure
	}
	err = json.NewDecoder(io.LimitReader(reply.Body, maxResponseBytes)).Decode(&answer)
	switch {
	case reply.StatusCode != http.StatusOK:
		return Response{}, errors.New(strings.TrimSpace("answered " + reply.Status + " " + answer.Error))
	case err != nil:
		return Response{}, fmt.Errorf("did not answer as feeder-serve does: %w", err)
	}
	return answer.Response, nil
}

func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
