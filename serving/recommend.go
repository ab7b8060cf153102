package serving

import (
	"fmt"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"feeder/serving/api"
	"feeder/serving/funnel"
)

func (s *Server) recommend(r *runtime) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		asked, timeout, problem := r.decode(w, request)
		var answer *funnel.Answer
		if problem == nil {
			answer, problem = r.funnel.Recommend(request.Context(), asked, timeout)
		}
		if problem != nil {
			api.Refuse(w, problem)
			return
		}
		api.Reply(w, answer.Response)
		s.metrics.Record(request.Context(), asked, answer, r.Item)
		if span := trace.SpanFromContext(request.Context()); span.IsRecording() {
			span.SetAttributes(attribute.String("feeder.scene", asked.Scene), attribute.String("feeder.step", string(answer.Response.Step)),
				attribute.Int("feeder.items", len(answer.Response.Items)))
		}
	}
}

func (r *runtime) decode(w http.ResponseWriter, request *http.Request) (asked api.Request, timeout time.Duration, problem *api.Problem) {
	body, problem := api.ReadBody(w, request)
	if problem == nil {
		asked, problem = api.Decode(body)
	}
	if problem != nil {
		return asked, 0, problem
	}
	if (asked.Explain || len(asked.WhyNot) > 0) && !r.Explain && !r.isOperator(request) {
		field := "explain"
		if !asked.Explain {
			field = "why_not"
		}
		return asked, 0, &api.Problem{Status: http.StatusForbidden, Message: field + ": needs the admin token, or `serving: {explain: true}`"}
	}
	timeout, problem = api.Timeout(request, r.Deadline)
	return asked, timeout, problem
}

func (r *runtime) readyToRecommend(w http.ResponseWriter, _ *http.Request) {
	if problem := r.funnel.Ready(); problem != nil {
		api.Refuse(w, problem)
		return
	}
	fmt.Fprintln(w, "ok")
}
