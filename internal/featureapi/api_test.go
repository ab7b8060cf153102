package featureapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"feeder/internal/featureapi"
)

func TestKeyIsAStringAnIntegerOrAListOfThose(t *testing.T) {
	for text, want := range map[string]featureapi.Key{
		`""`: "", `"a:b"`: "a:b", `"\u00e9\ud83c\udfac"`: "é🎬", `-7`: "-7",
		`123456789012345678901234567890`: "123456789012345678901234567890", `[ 7, "a:b" ]`: `7:a\:b`,
	} {
		var got featureapi.Key
		if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{`null`, `true`, `7.0`, `1e3`, `{"id":7}`, `[]`, `[7,null]`, `[[7]]`} {
		var got []featureapi.Key
		if json.Unmarshal([]byte("["+text+"]"), &got) == nil {
			t.Errorf("%s passes for the key %q", text, got)
		}
	}
}

var request = featureapi.Request{Pipeline: "users", Keys: []featureapi.Key{"007"}}

func listen(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAskCompletesTheAddress(t *testing.T) {
	host := listen(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"version":%q}`, fmt.Sprintf("%s %s %s", r.Method, r.URL, body))
	})
	for given, path := range map[string]string{
		"": "/v1/features", "/": "/v1/features", "/v1/features": "/v1/features", "/feeder?token=t": "/feeder/v1/features?token=t",
	} {
		got, err := featureapi.Ask(t.Context(), "http://"+host+given, request)
		if want := "POST " + path + ` {"pipeline":"users","keys":["007"]}`; err != nil || got.Version != want {
			t.Errorf("%q: sent %q, %v; want %q", given, got.Version, err, want)
		}
	}
}

func TestAskExplainsFailuresWithoutCredentials(t *testing.T) {
	answer := func(status int, body string) string {
		return listen(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) })
	}
	for want, host := range map[string]string{
		"answered 503 Service Unavailable nothing is live": answer(http.StatusServiceUnavailable, `{"error":"nothing is live"}`),
		"answered 502 Bad Gateway":                         answer(http.StatusBadGateway, "<html>"),
		"did not answer as feeder-serve does":              answer(http.StatusOK, "<html>"),
		"EOF":                                              listen(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		"invalid port":                                     "127.0.0.1:port",
	} {
		_, err := featureapi.Ask(t.Context(), "http://user:secret@"+host+"?token=secret", request)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
