// Package console is the read-only web page of a site. It is rendered on the server, and has no script.
package console

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"feeder/internal/ops/monitor"
	"feeder/internal/ops/status"
	"feeder/internal/run/alerting"
)

//go:embed pages style.css icon.svg
var files embed.FS

// DefaultAddress is where the console listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:8088"

const (
	policy       = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	refreshEvery = "15"
)

// Console shows one site. Its fields must not change once Handler has been called.
type Console struct {
	Site *monitor.Site
	// Serving is nil if no feeder-serve is named.
	Serving *Serving
	Metrics http.Handler
	Log     *slog.Logger

	templates *template.Template
	polls     singleflight.Group
}

// Handler answers the requests that come to the address.
func (c *Console) Handler(address net.Addr) http.Handler {
	links := template.FuncMap{"runURL": c.Site.RunURL, "runbookURL": c.runbookURL, "pipelineURL": pipelineURL}
	c.templates = template.Must(template.New("").Funcs(formats()).Funcs(links).ParseFS(files, "pages/*.html"))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", c.overview)
	mux.HandleFunc("GET /pipelines/{name}", c.pipeline)
	mux.HandleFunc("GET /serving", c.serving)
	mux.HandleFunc("GET /explain", c.explain)
	mux.HandleFunc("GET /docs/{file...}", c.manual)
	mux.Handle("GET /style.css", http.FileServerFS(files))
	mux.Handle("GET /icon.svg", http.FileServerFS(files))
	mux.Handle("GET /metrics", c.Metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	mux.HandleFunc("GET /", c.missing)

	private := IsLoopback(address.String())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		// Otherwise any web page could read the console, by pointing a name of its own at 127.0.0.1.
		if private && !IsLoopback(r.Host) {
			const refusal = "the console listens on loopback, and answers only to localhost and loopback addresses (see: --listen)"
			http.Error(w, refusal, http.StatusMisdirectedRequest)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// IsLoopback reports whether a host, with or without a port, names this machine whatever DNS says.
func IsLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

func pipelineURL(name string) string { return "/pipelines/" + url.PathEscape(name) }

// runbookURL prefers the site's own runbook to the one in the binary.
func (c *Console) runbookURL(name alerting.Name) string {
	if c.Site.Config.Monitor().Runbook != "" {
		return c.Site.RunbookURL(name)
	}
	return "/docs/runbook.md#" + string(name)
}

// poll lets pages that are opened together share one reading of the stores. The result must not be changed.
func (c *Console) poll(ctx context.Context, names ...string) []status.Pipeline {
	states, _, _ := c.polls.Do(strings.Join(names, " "), func() (any, error) { return c.Site.Poll(context.WithoutCancel(ctx), names...), nil })
	return states.([]status.Pipeline)
}

// A page is what the frame needs, and the Body that its template shows.
type page struct {
	template string
	Title    string
	Body     any
	// Live pages load again by themselves, unless that is Paused. Toggle is the link that changes it.
	Live, Paused bool
	Toggle       string

	Site, TemporalUI, Path string
	Now                    time.Time
}

func (c *Console) render(w http.ResponseWriter, r *http.Request, code int, p page) {
	query := r.URL.Query()
	if p.Paused = query.Has("paused"); p.Paused {
		query.Del("paused")
	} else {
		query.Set("paused", "1")
	}
	p.Site, p.TemporalUI, p.Path, p.Now, p.Toggle = c.Site.Config.Site, c.Site.TemporalUI, r.URL.Path, time.Now(), "?"+query.Encode()
	var text bytes.Buffer
	if err := c.templates.ExecuteTemplate(&text, p.template+".html", p); err != nil {
		c.Log.Error("a page could not be drawn", "page", p.template, "error", err)
		http.Error(w, "the page could not be drawn (see: the console's log, and feeder status)", http.StatusInternalServerError)
		return
	}
	if p.Live && !p.Paused {
		w.Header().Set("Refresh", refreshEvery)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = text.WriteTo(w) // it fails only if the browser has gone
}

func (c *Console) missing(w http.ResponseWriter, r *http.Request) {
	c.render(w, r, http.StatusNotFound, page{template: "missing", Title: "Not found"})
}

func (c *Console) serving(w http.ResponseWriter, r *http.Request) {
	scene := r.URL.Query().Get("scene")
	c.render(w, r, http.StatusOK, page{template: "serving", Title: "Serving", Live: true, Body: struct {
		Traffic traffic
		Scene   string
		Scenes  []string
	}{c.Serving.traffic(r.Context(), scene, allCategories), scene, c.Serving.scenes()}})
}
