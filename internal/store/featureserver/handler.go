package featureserver

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/kind/features"
	"feeder/internal/spec"
)

// Handler offers a site's stores under Path to callers that have its token.
type Handler struct {
	site string
	// authorization is hashed, so that comparing takes the same time whatever a guess's length.
	authorization [sha256.Size]byte
	log           *slog.Logger
	stores        map[target]routes
}

type target struct {
	kind spec.Kind
	name string
}

// NewHandler returns a handler that offers no store yet. With an empty token it admits nobody.
func NewHandler(site, token string, log *slog.Logger) *Handler {
	h := &Handler{site: site, log: log, stores: map[target]routes{}}
	if token != "" {
		h.authorization = sha256.Sum256([]byte("Bearer " + token))
	}
	return h
}

// Offer adds a store. It comes before the first request.
func (h *Handler) Offer(kind spec.Kind, name string, store features.Store) {
	h.stores[target{kind, name}] = routesOf(store)
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, query := strings.TrimPrefix(r.URL.Path, Path), r.URL.Query()
	w.Header().Set(callHeader, name)
	given := sha256.Sum256([]byte(r.Header.Get("Authorization")))
	to := target{spec.Kind(query.Get("kind")), query.Get("name")}
	switch store := h.stores[to]; {
	case subtle.ConstantTimeCompare(given[:], h.authorization[:]) != 1:
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, http.StatusUnauthorized, "it refused the token; the connection's token must be its serving.publish_token")
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "use POST")
	case query.Get("site") != h.site:
		refuse(w, http.StatusNotFound, "it serves the site %q, not %q; check the connection's url", h.site, query.Get("site"))
	case store == nil:
		refuse(w, http.StatusNotFound, "it has no %s target named %q; add the pipeline to its config and restart it", to.kind, to.name)
	case store[name] == nil:
		refuse(w, http.StatusNotFound, "it has no call %q; upgrade it", name)
	default:
		h.run(w, r, to, name)
	}
}

func (h *Handler) run(w http.ResponseWriter, r *http.Request, to target, name string) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, "the request is over %d bytes", maxRequestBytes)
		return
	} else if busy, ok := errors.AsType[busyError](err); ok && busy.Busy() {
		fail(w, http.StatusServiceUnavailable, failure{Message: "other requests hold the memory that this one needs"})
		return
	} else if err != nil {
		fail(w, http.StatusRequestTimeout, failure{Message: "the request did not arrive whole"})
		return
	}
	reply, err := h.stores[to][name](r.Context(), body)
	if err != nil {
		f, status, withheld := describe(err)
		if withheld && r.Context().Err() == nil {
			h.log.ErrorContext(r.Context(), "store call failed", "kind", to.kind, "target", to.name, "call", name, "error", err)
		}
		fail(w, status, f)
		return
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(reply) // it fails only if the caller has gone
}

// busyError is how the server around a Handler says that it has no room for a body.
type busyError interface {
	error
	Busy() bool
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	fail(w, status, failure{Message: fmt.Sprintf(format, args...), Kind: fault.Config})
}

func fail(w http.ResponseWriter, status int, f failure) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(f)
}
