package pumpkin

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/kind/rule"
	"feeder/internal/spec"
	"feeder/serving/api"
	"feeder/serving/fallback"
	"feeder/serving/peers"
)

// outcome is how a request was answered. It is a metric's label.
type outcome string

const (
	forwarded   outcome = "forwarded"
	refused     outcome = "refused"
	unavailable outcome = "unavailable"
	abandoned   outcome = "abandoned"

	// The others are answers from the lists.
	down       outcome = "down"
	timeout    outcome = "timeout"
	overloaded outcome = "overloaded"
	unreadable outcome = "unreadable"
	short      outcome = "short"
	share      outcome = "share"
	continued  outcome = "continued"
)

// reasons are for clients, so they name no address.
var reasons = map[outcome]string{
	down:       "feeder-serve is down",
	timeout:    "feeder-serve did not answer in time",
	overloaded: "feeder-serve is overloaded",
	unreadable: "feeder-serve's answer could not be read",
	short:      "feeder-serve could not fill the page",
	share:      "the pumpkin answers a share of requests itself",
	continued:  "this feed began on the pumpkin, which shares no page key with feeder-serve",
}

// ownMark starts a token that was signed with a made-up key. No other token has a dot.
const ownMark = "p."

func (p *pumpkin) recommend(w http.ResponseWriter, r *http.Request, body []byte) outcome {
	wait, problem := waitFor(r, p.Pumpkin.Timeout)
	if problem != nil {
		api.Refuse(w, problem)
		return refused
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()

	// A request that makes no sense here is still forwarded: feeder-serve may be newer.
	request, invalid := api.Decode(body)
	if invalid == nil {
		if response, how := p.unasked(request); response != nil {
			api.Reply(w, response)
			return how
		}
		if strings.HasPrefix(request.Page, ownMark) {
			body = withoutPage(body)
		}
	}

	reply, err := p.blenders.Do(ctx, callFor(r, body))
	how := judge(reply, err)
	switch {
	case r.Context().Err() != nil:
		return abandoned
	case how == forwarded && invalid == nil:
		if response := p.fuller(request, reply); response != nil {
			api.Reply(w, response)
			return short
		}
		return relay(w, reply)
	case how == forwarded || how == refused:
		return relay(w, reply)
	case invalid != nil:
		api.Refuse(w, invalid)
		return refused
	}
	response, problem := p.answer(request, how)
	switch problem {
	case nil:
		api.Reply(w, response)
		return how
	case errUnready:
		api.Refuse(w, problem)
		return unavailable
	default:
		api.Refuse(w, problem)
		return refused
	}
}

func judge(reply peers.Reply, err error) outcome {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return timeout
	case err != nil:
		return down
	case reply.Status == http.StatusTooManyRequests:
		return overloaded
	case reply.Status >= http.StatusBadRequest:
		return refused
	case reply.Status == http.StatusOK && gjson.ValidBytes(reply.Body) &&
		gjson.GetBytes(reply.Body, "items").IsArray() && gjson.GetBytes(reply.Body, "step").Type == gjson.String:
		return forwarded
	default:
		return unreadable
	}
}

// unasked returns the answer to a request that is not to be forwarded, or nil.
func (p *pumpkin) unasked(request api.Request) (*api.Response, outcome) {
	// Only the lists can go on with such a feed and repeat nothing.
	if strings.HasPrefix(request.Page, ownMark) && p.opens(request) {
		response, _ := p.answer(request, continued)
		return response, continued
	}
	if rand.Float64() >= p.Pumpkin.Share || request.Explain || len(request.WhyNot) > 0 || !p.knows(request.Scene) || !p.opens(request) {
		return nil, ""
	}
	if response, problem := p.answer(request, share); problem == nil && len(response.Items) == request.Count && p.inStep() {
		return response, share
	}
	return nil, ""
}

// fuller returns a page with more items than one that feeder-serve made from its own lists, or nil.
func (p *pumpkin) fuller(request api.Request, reply peers.Reply) *api.Response {
	if gjson.GetBytes(reply.Body, "step").Str != string(api.Pumpkin) {
		return nil
	}
	got := int(gjson.GetBytes(reply.Body, "items.#").Int())
	if got >= request.Count || !p.opens(request) {
		return nil
	}
	response, problem := p.answer(request, short)
	if problem != nil || len(response.Items) <= got || p.lags(response, gjson.GetBytes(reply.Body, "rules_age_seconds").Num) {
		return nil
	}
	return response
}

// lags reports whether a page was made from rules that are clearly older than feeder-serve's, which are
// so many seconds old. The pumpkin gives such a page only when it must.
func (p *pumpkin) lags(response *api.Response, theirs float64) bool {
	return response.RulesAge != nil && *response.RulesAge-theirs > p.usualLag().Seconds()
}

// inStep reports whether the pumpkin has lately had all the rules that feeder-serve could have.
// Their age does not tell that, because without a topic it also counts the wait for the next pull.
func (p *pumpkin) inStep() bool {
	rules := p.rules.Load()
	return rules == nil || rules.Set == nil || time.Since(rules.Set.SyncedAt()) <= p.usualLag()
}

func (p *pumpkin) usualLag() time.Duration { return min(p.Pumpkin.Refresh, fallback.MaxWait) + skew }

// knows is false for a scene that feeder-serve would refuse.
func (p *pumpkin) knows(scene string) bool {
	_, known := p.Scenes[scene]
	return known || len(p.Scenes) == 0
}

func (p *pumpkin) opens(request api.Request) bool {
	_, err := p.signer.Open(strings.TrimPrefix(request.Page, ownMark), request.User, request.Scene)
	return err == nil
}

// withoutPage takes the token out of a body that has been decoded.
func withoutPage(body []byte) []byte {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(body, &fields) // it is an object
	delete(fields, "page")
	body, _ = json.Marshal(fields) // its values are JSON
	return body
}

// answer makes a page from the lists and rules in hand.
func (p *pumpkin) answer(request api.Request, how outcome) (*api.Response, *api.Problem) {
	rules := p.rules.Load()
	if rules == nil {
		return nil, errUnready
	}
	return p.answerFrom(p.chainLists(), p.Pumpkin.Fixed, rules.Set, request, how)
}

func (p *pumpkin) answerFrom(
	lists *fallback.Lists, fixed []spec.FixedItem, rules *rule.Set, request api.Request, how outcome,
) (*api.Response, *api.Problem) {
	keyless := len(p.PageKeys) == 0
	// With no shared key, a token that does not open is not the client's fault.
	restart := (keyless || strings.HasPrefix(request.Page, ownMark)) && !p.opens(request)
	request.Page = strings.TrimPrefix(request.Page, ownMark)
	if restart {
		request.Page = ""
	}
	response, problem := fallback.Answer(lists, fixed, p.signer, fallback.Ask{Request: request, Rules: rules, Now: time.Now()}, reasons[how])
	if problem != nil {
		return nil, problem
	}
	if keyless && response.NextPage != "" {
		response.NextPage = ownMark + response.NextPage
	}
	if restart {
		response.Notes = append(response.Notes, "page: the pumpkin cannot open this token, so items may repeat (see: serving.page_key)")
	}
	if request.Explain || len(request.WhyNot) > 0 {
		response.Notes = append(response.Notes, "explain: the pumpkin has no funnel to explain")
	}
	return response, nil
}
