// Package featureapi is the wire format of POST /v1/features, for its server and its clients.
package featureapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/kind/features"
	"feeder/internal/kind/lists"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/dataset"
	"feeder/internal/spec"
)

// Path is where the API is served.
const Path = "/v1/features"

// Request asks for the features of some keys.
type Request struct {
	// Pipeline may be left out where the config has only one.
	Pipeline string `json:"pipeline,omitempty"`
	Keys     []Key  `json:"keys"`
}

// Key is an entity's key. In a request it is a string, an integer, or a list of a composite key's parts.
type Key string

// UnmarshalJSON takes an integer by its digits, so that none is lost.
func (k *Key) UnmarshalJSON(data []byte) error {
	var parts []string
	for _, part := range gjson.ParseBytes(data).Array() {
		switch {
		case part.Type == gjson.String:
			parts = append(parts, part.Str)
		case part.Type == gjson.Number && !strings.ContainsAny(part.Raw, ".eE"):
			parts = append(parts, part.Raw)
		default:
			return errKey
		}
	}
	if len(parts) == 0 {
		return errKey
	}
	*k = Key(record.JoinKey(parts))
	return nil
}

var errKey = errors.New("keys: each is a string, an integer, or a list of those")

// Response answers a Request from a single version.
type Response struct {
	Pipeline string `json:"pipeline"`
	Version  string `json:"version"`
	// CoversUntil is null where the source does not say what time its data covers.
	CoversUntil *time.Time `json:"covers_until"`
	// Watermark is the event time that the source has been applied up to, once there has been an event.
	Watermark time.Time `json:"watermark,omitzero"`
	Results   []Result  `json:"results"`
}

// Result is one key's features, by column name, or a list's entries. Value is null if the key is not found.
type Result struct {
	Key   string          `json:"key"`
	Found bool            `json:"found"`
	Value json.RawMessage `json:"value"`
	// Refused says, by column, why a value is null although the entity has one.
	Refused map[string]string `json:"refused,omitempty"`
}

// Answer reads keys of a pipeline through its kind's reader.
func Answer(ctx context.Context, p spec.Pipeline, view dataset.View, keys []string) (Response, error) {
	read, err := get(ctx, p, view, keys, func(int64) error { return nil })
	if err != nil {
		return Response{}, err
	}
	response := headOf(p, read)
	for i, key := range keys {
		response.Results = append(response.Results, resultOf(p, read, i, key, nil))
	}
	return response, nil
}

// Write writes Answer's response as JSON, a result at a time. It returns the errors of meter and w as they are.
func Write(ctx context.Context, w io.Writer, p spec.Pipeline, view dataset.View, keys []string, meter features.Meter) error {
	const end = "]}"
	read, err := get(ctx, p, view, keys, meter)
	if err != nil {
		return err
	}
	head, err := json.Marshal(headOf(p, read))
	if err != nil {
		return err
	}
	// Results is the last field, and is empty so far.
	text := bytes.NewBuffer(bytes.TrimSuffix(head, []byte(end)))
	encoder := json.NewEncoder(text)
	var result Result
	for i, key := range keys {
		if i > 0 {
			text.WriteByte(',')
		}
		result = resultOf(p, read, i, key, result.Value[:0])
		if err := encoder.Encode(&result); err != nil {
			return err
		}
		text.Truncate(text.Len() - len("\n"))
		if _, err := text.WriteTo(w); err != nil {
			return err
		}
	}
	text.WriteString(end + "\n")
	_, err = text.WriteTo(w)
	return err
}

func get(ctx context.Context, p spec.Pipeline, view dataset.View, keys []string, meter features.Meter) (features.Result, error) {
	return features.GetMetered(ctx, view, p, func(*catalog.Version) ([]string, error) { return keys, nil }, meter)
}

// headOf returns a response with no results.
func headOf(p spec.Pipeline, read features.Result) Response {
	response := Response{Pipeline: p.Name, Version: read.Version.ID, Watermark: read.Watermark, Results: []Result{}}
	if covers := read.Version.Review.Covers; !covers.IsZero() {
		response.CoversUntil = new(covers.UTC())
	}
	return response
}

// resultOf may put the value in buffer.
func resultOf(p spec.Pipeline, read features.Result, i int, key string, buffer []byte) Result {
	entity := read.Entities[i]
	result := Result{Key: key, Found: entity.Found, Refused: read.Refused[i]}
	switch {
	case !entity.Found:
	case p.Kind == spec.Lists:
		result.Value = lists.JSON(entity.Values)
	default:
		result.Value = read.Schema.AppendJSON(buffer, entity.Values)
	}
	return result
}
