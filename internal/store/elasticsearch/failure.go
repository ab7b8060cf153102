package elasticsearch

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
)

// cause is Elasticsearch's account of an error.
type cause struct {
	Type     string `json:"type"`
	Reason   string `json:"reason"`
	CausedBy *cause `json:"caused_by"`
}

// has reports whether c or one of its causes is of that type.
func (c *cause) has(errorType string) bool {
	return c != nil && (c.Type == errorType || c.CausedBy.has(errorType))
}

func (c *cause) String() string {
	if c == nil {
		return "no reason given"
	}
	// A reason can quote a whole value.
	const limit = 400
	reason := c.Reason
	if len(reason) > limit {
		reason = strings.ToValidUTF8(reason[:limit], "") + "…"
	}
	if c.CausedBy != nil {
		reason += ": " + c.CausedBy.String()
	}
	return c.Type + ": " + reason
}

// failure is the server's no to a request, or to one item of it.
type failure struct {
	status int
	cause  *cause
}

// readFailure keeps nothing of a body that is not Elasticsearch's: a proxy's page may echo the credentials.
func readFailure(status int, body []byte) *failure {
	var reply struct{ Error *cause }
	if json.Unmarshal(body, &reply) != nil {
		return &failure{status: status}
	}
	return &failure{status: status, cause: reply.Error}
}

// failureIn returns the zero failure if err holds none.
func failureIn(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	return &failure{}
}

func (f *failure) Error() string {
	if f.cause == nil {
		return fmt.Sprintf("status %d %s", f.status, http.StatusText(f.status))
	}
	return fmt.Sprintf("status %d: %s", f.status, f.cause)
}

// blocked leaves out the blocks of a cluster that is starting or has no master, which pass.
func (f *failure) blocked() bool {
	return f.cause.has("cluster_block_exception") && f.status < http.StatusInternalServerError
}

func (f *failure) overloaded() bool { return f.status == http.StatusTooManyRequests && !f.blocked() }

func (f *failure) outdated() bool {
	return f.status == http.StatusConflict && f.cause.has("version_conflict_engine_exception")
}

// blamesDocument lists what is known to be one document's fault, so that an error
// that nobody foresaw stops the run instead of setting good rows aside.
func (f *failure) blamesDocument() bool {
	if f.status != http.StatusBadRequest || f.cause == nil || f.cause.has("strict_dynamic_mapping_exception") {
		return false
	}
	return f.cause.Type == "document_parsing_exception" || f.cause.Type == "mapper_parsing_exception" ||
		f.cause.has("max_bytes_length_exceeded_exception") ||
		f.cause.Type == "illegal_argument_exception" && strings.Contains(f.cause.Reason, "immense term")
}

// classified marks the failures that trying again cannot mend.
func (f *failure) classified() error {
	switch {
	case f.cause.has("index_not_found_exception"):
		return fmt.Errorf("%w (%w)", docstore.ErrIndexGone, f)
	case f.blocked() && f.status == http.StatusTooManyRequests:
		return fault.Refused.Errorf("a disk is past its flood-stage watermark, so free some space: %w", f)
	case f.blocked():
		return fault.Refused.Errorf("the index or the cluster is blocked: %w", f)
	case f.status == http.StatusUnauthorized || f.status == http.StatusForbidden:
		return fault.Config.Errorf("check the connection's credentials and their privileges: %w", f)
	case f.status == http.StatusBadRequest:
		return fault.Refused.Errorf("%w", f)
	}
	return f
}

// getFailure supplies the status that an item of a multi-get lacks.
func getFailure(c *cause) *failure {
	switch {
	case c.has("index_not_found_exception"):
		return &failure{http.StatusNotFound, c}
	case c.has("index_closed_exception"):
		return &failure{http.StatusBadRequest, c}
	case c.has("security_exception"), c.has("cluster_block_exception") && strings.Contains(c.Reason, "FORBIDDEN"):
		return &failure{http.StatusForbidden, c}
	}
	return &failure{http.StatusServiceUnavailable, c}
}
