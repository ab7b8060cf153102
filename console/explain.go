package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"feeder/serving/api"
)

// explanation is the form, and the answer to it.
type explanation struct {
	Form   url.Values
	Scenes []string
	Unset  bool
	// Unsent says that the form came filled in from another site's link.
	Unsent bool
	Error  string

	Answer          *api.Response
	Items           []explainedItem
	Funnel, Dropped []bar
}

type explainedItem struct {
	Place int
	api.Item
	Scores api.ItemReport
}

func (c *Console) explain(w http.ResponseWriter, r *http.Request) {
	e := explanation{Form: r.URL.Query(), Scenes: c.Serving.scenes(), Unset: c.Serving == nil}
	switch from := r.Header.Get("Sec-Fetch-Site"); {
	case e.Unset || !e.Form.Has("user"):
	case from == "cross-site" || from == "same-site":
		// The request counts in serving's metrics and shares, so no other page may make it.
		e.Unsent = true
	default:
		request, err := requestOf(e.Form)
		var answer api.Response
		if err == nil {
			answer, err = c.Serving.recommend(r.Context(), request)
		}
		if err != nil {
			e.Error = err.Error()
		} else {
			e.take(answer)
		}
	}
	c.render(w, r, http.StatusOK, page{template: "explain", Title: "Explain", Body: e})
}

// requestOf leaves to feeder-serve every check that it can make itself.
func requestOf(form url.Values) (request api.Request, err error) {
	for field := range form {
		if !utf8.ValidString(form.Get(field)) {
			return request, fmt.Errorf("%s: is not valid UTF-8", field)
		}
	}
	request = api.Request{User: form.Get("user"), Scene: form.Get("scene"), Segment: form.Get("segment"), Explain: true}
	if count := strings.TrimSpace(form.Get("count")); count != "" {
		if request.Count, err = strconv.Atoi(count); err != nil || request.Count < 1 {
			return request, fmt.Errorf("count: must be an integer from 1 to %d", api.MaxCount)
		}
	}
	if filters := strings.TrimSpace(form.Get("filters")); filters != "" && json.Unmarshal([]byte(filters), &request.Filters) != nil {
		return request, errors.New(`filters: must be a JSON object, such as {"year": {"gte": 1990}}`)
	}
	request.WhyNot = strings.FieldsFunc(form.Get("why_not"), func(r rune) bool { return r == '\n' || r == '\r' })
	return request, nil
}

func (e *explanation) take(answer api.Response) {
	e.Answer = &answer
	var report api.Explanation // an answer on the step pumpkin has none
	if answer.Explain != nil {
		report = *answer.Explain
	}
	for i, item := range answer.Items {
		e.Items = append(e.Items, explainedItem{Place: i + 1, Item: item})
		if i < len(report.Items) {
			e.Items[i].Scores = report.Items[i]
		}
	}
	var stages []stage
	for _, s := range report.Stages {
		stages = append(stages, stage{s.Stage, float64(s.Count), duration(s.Milliseconds / 1000)})
	}
	dropped := map[string]float64{}
	for reason, n := range report.Dropped {
		dropped[string(reason)] = float64(n)
	}
	e.Funnel, e.Dropped = funnel(stages), ranking(dropped, 1, number, nil)
}
