package api

import (
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

// Refuse answers with a Failure.
func Refuse(w http.ResponseWriter, p *Problem) {
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	send(w, p.Status, append(gjson.AppendJSONString([]byte(`{"error":`), p.Message), '}'))
}

// Reply answers with a page.
func Reply(w http.ResponseWriter, r *Response) {
	send(w, http.StatusOK, r.AppendJSON(make([]byte, 0, 512+len(r.NextPage)+80*len(r.Items))))
}

func send(w http.ResponseWriter, status int, body []byte) {
	body = append(body, '\n')
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // It fails only if the caller has gone.
}

// AppendJSON appends what encoding/json would, except that Items and Versions are never null,
// NaN is 0, and an infinity is the nearest finite number.
func (r *Response) AppendJSON(dst []byte) []byte {
	dst = append(dst, `{"items":[`...)
	for i, item := range r.Items {
		dst = gjson.AppendJSONString(append(comma(dst, i), `{"id":`...), item.ID)
		dst = appendNumber(append(dst, `,"score":`...), item.Score)
		dst = append(gjson.AppendJSONString(append(dst, `,"source":`...), item.Source), '}')
	}
	dst = gjson.AppendJSONString(append(dst, `],"next_page":`...), r.NextPage)
	dst = gjson.AppendJSONString(append(dst, `,"step":`...), string(r.Step))
	dst = appendTexts(dst, `,"reasons":[`, r.Reasons)
	dst = appendTexts(dst, `,"notes":[`, r.Notes)
	dst = append(dst, `,"versions":{`...)
	for i, pipeline := range slices.Sorted(maps.Keys(r.Versions)) {
		dst = append(gjson.AppendJSONString(comma(dst, i), pipeline), ':')
		dst = gjson.AppendJSONString(dst, r.Versions[pipeline])
	}
	dst = append(dst, '}')
	if r.Model != "" {
		dst = gjson.AppendJSONString(append(dst, `,"model":`...), r.Model)
	}
	dst = append(dst, `,"rules_age_seconds":`...)
	if r.RulesAge == nil {
		dst = append(dst, "null"...)
	} else {
		dst = appendNumber(dst, *r.RulesAge)
	}
	if r.Explain != nil {
		dst = appendMarshaled(dst, `,"explain":`, r.Explain.encodable())
	}
	if len(r.WhyNot) > 0 {
		dst = appendMarshaled(dst, `,"why_not":`, r.WhyNot)
	}
	return append(dst, '}')
}

func comma(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ',')
}

func appendTexts(dst []byte, opening string, texts []string) []byte {
	if len(texts) == 0 {
		return dst
	}
	dst = append(dst, opening...)
	for i, text := range texts {
		dst = gjson.AppendJSONString(comma(dst, i), text)
	}
	return append(dst, ']')
}

func appendNumber(dst []byte, f float64) []byte {
	f = finite(f)
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// appendMarshaled leaves out a field that cannot be encoded, which is better than losing the page.
func appendMarshaled(dst []byte, name string, value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		return dst
	}
	return append(append(dst, name...), encoded...)
}

func finite(f float64) float64 {
	if math.IsNaN(f) {
		return 0
	}
	return max(-math.MaxFloat64, min(f, math.MaxFloat64))
}

// encodable returns a copy whose scores are finite, and whose lists and maps are not nil.
func (e *Explanation) encodable() Explanation {
	out := *e
	out.Stages = append([]StageReport{}, e.Stages...)
	out.Sources = append([]SourceReport{}, e.Sources...)
	if out.Dropped == nil {
		out.Dropped = map[Drop]int{}
	}
	out.Items = make([]ItemReport, len(e.Items))
	for i, item := range e.Items {
		sources := make(map[string]float64, len(item.Sources))
		for source, score := range item.Sources {
			sources[source] = finite(score)
		}
		item.Sources = sources
		item.Recall, item.Rank = finite(item.Recall), finite(item.Rank)
		item.Boost, item.Bonus = finite(item.Boost), finite(item.Bonus)
		out.Items[i] = item
	}
	return out
}
