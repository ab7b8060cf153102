package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"feeder/internal/featureapi"
	"feeder/serving/api"
)

const pageSize = 8

// recommendations shows the pages of a known user and of an unknown one, and returns the first film of the former.
func (t *Tour) recommendations(ctx context.Context, user string) (first string) {
	t.say("All five kinds are live. For user %s, feeder-serve recalls by tags, vectors and popularity, filters, and ranks.", user)
	known := t.showPage(ctx, api.Request{User: user})
	t.say("A user whom no job has seen gets what is popular.")
	unknown := t.showPage(ctx, api.Request{User: "stranger"})
	if t.err != nil {
		return ""
	}
	t.expect(known.Explain.UserFound && !unknown.Explain.UserFound, "the server does not tell a known user from an unknown one")
	return known.Items[0].ID
}

// showPage prints an explained page with its films' titles. Unless the tour has failed, the page has items.
func (t *Tour) showPage(ctx context.Context, request api.Request) (page api.Response) {
	request.Count, request.Explain = pageSize, true
	t.print("$ %s", t.curl(api.Path, request))
	t.do(func() (err error) {
		if page, err = t.recommend(ctx, request); err != nil {
			return err
		}
		if len(page.Items) == 0 {
			return fmt.Errorf("demo: the page of user %s is empty", request.User)
		}
		films, err := t.describe(ctx, idsOf(page))
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(t.Out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "  ID\tTITLE\tGENRES\tSCORE\tSOURCES")
		for i, item := range page.Items {
			sources := strings.Join(slices.Sorted(maps.Keys(page.Explain.Items[i].Sources)), ", ")
			fmt.Fprintf(table, "  %s\t%s\t%s\t%.3f\t%s\n",
				cell(item.ID), cell(films[i].Title), cell(strings.Join(films[i].Genres, " ")), item.Score, sources)
		}
		var stages []string
		for _, stage := range page.Explain.Stages {
			stages = append(stages, fmt.Sprintf("%s %d (%.1f ms)", stage.Stage, stage.Count, stage.Milliseconds))
		}
		fmt.Fprintf(table, "  step %s: %s\n", page.Step, strings.Join(stages, ", "))
		return table.Flush()
	})
	return page
}

// recommend takes a degraded answer for a failure.
func (t *Tour) recommend(ctx context.Context, request api.Request) (page api.Response, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return page, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url+api.Path, bytes.NewReader(body))
	if err != nil {
		return page, err
	}
	reply, err := http.DefaultClient.Do(post)
	if err != nil {
		return page, err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil {
		return page, err
	}
	if reply.StatusCode != http.StatusOK {
		return page, fmt.Errorf("demo: %s answered %s: %s", api.Path, reply.Status, bytes.TrimSpace(body))
	}
	if err = json.Unmarshal(body, &page); err == nil && page.Step != api.Normal {
		err = fmt.Errorf("demo: an answer is on step %s: %s", page.Step, strings.Join(page.Reasons, "; "))
	}
	return page, err
}

type description struct {
	Title  string   `json:"title"`
	Genres []string `json:"genres"`
}

// describe reads films' features from the server, as a client would to draw a page.
func (t *Tour) describe(ctx context.Context, ids []string) ([]description, error) {
	request := featureapi.Request{Pipeline: "movies"}
	for _, id := range ids {
		request.Keys = append(request.Keys, featureapi.Key(id))
	}
	response, err := featureapi.Ask(ctx, t.url, request)
	if err != nil {
		return nil, err
	}
	films := make([]description, len(ids))
	for i, result := range response.Results {
		if err := json.Unmarshal(result.Value, &films[i]); err != nil {
			return nil, err
		}
	}
	return films, nil
}

// curl returns the command that makes a request.
func (t *Tour) curl(path string, request any) string {
	body, err := json.Marshal(request)
	t.do(func() error { return err })
	return "curl -d " + quoted(string(body)) + " " + t.url + path
}

func idsOf(page api.Response) (ids []string) {
	for _, item := range page.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

// cell keeps a data set's text from driving the terminal, or widening the table.
func cell(text string) string {
	const width = 40
	letters := slices.DeleteFunc([]rune(text), unicode.IsControl)
	if len(letters) > width {
		letters = append(letters[:width-1], '…')
	}
	return string(letters)
}
