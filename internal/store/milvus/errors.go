package milvus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/milvus-io/milvus-proto/go-api/v2/commonpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"feeder/internal/fault"
	"feeder/internal/kind/vectors"
)

var (
	errNoIndex     = errors.New("the collection has no index")
	errRateLimited = errors.New("the server limits the rate of requests")
)

// The codes of a reply's status.
const (
	codeLiteBadArgument    = 6
	codeRateLimited        = 8
	codeNoCollection       = 100
	codeNotLoaded          = 101
	codeTooManyCollections = 102
	codeNoIndex            = 700
	codeNoDatabase         = 800
	codeBadParameter       = 1100
	codeNotAuthenticated   = 1400
	codeNotPermitted       = 1401
)

// maxReason bounds what is kept of a server's words, which can repeat a whole filter.
const maxReason = 400

func (c *Client) transportError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("no answer: %w", ctx.Err())
	}
	s := status.Convert(err)
	reason := c.clean(s.Message())
	switch {
	case s.Code() == codes.Unauthenticated, s.Code() == codes.PermissionDenied,
		mentions(reason, "auth check failure", "missing authorization", "permission deny"):
		return fault.Config.Errorf("access refused: %s (check the connection's credentials)", reason)
	case s.Code() == codes.ResourceExhausted && mentions(reason, "RateLimiter", "rate limit"):
		return fmt.Errorf("%w: %s", errRateLimited, reason)
	case s.Code() == codes.Unimplemented:
		return fault.Config.Errorf("%s (check that this is Milvus 2.3 or later)", reason)
	case s.Code() == codes.DeadlineExceeded:
		return fmt.Errorf("no answer: %w", context.DeadlineExceeded)
	case s.Code() == codes.Unavailable:
		return fmt.Errorf("cannot reach the server: %s", reason)
	default:
		return fmt.Errorf("%s: %s", s.Code(), reason)
	}
}

// replyError reads both of a status's codes: Lite sets only the new one for an unexpected
// failure. It reads the words too, as 2.3 loses the code of an error that it passes on.
func (c *Client) replyError(reply any) error {
	s, _ := reply.(*commonpb.Status)
	if outer, ok := reply.(interface{ GetStatus() *commonpb.Status }); ok {
		s = outer.GetStatus()
	}
	code, legacy := s.GetCode(), s.GetErrorCode() //nolint:staticcheck // Older servers set no other.
	if code == 0 && legacy == commonpb.ErrorCode_Success {
		return nil
	}
	reason := c.clean(s.GetReason())
	switch {
	case code == codeNotAuthenticated, code == codeNotPermitted, legacy == commonpb.ErrorCode_PermissionDenied:
		return fault.Config.Errorf("access refused: %s (check the connection's credentials)", reason)
	case code == codeBadParameter, code == codeNoDatabase, code == codeLiteBadArgument && int32(legacy) == code,
		legacy == commonpb.ErrorCode_IllegalArgument:
		return fault.Config.Errorf("%s", reason)
	case code == codeNoCollection, legacy == commonpb.ErrorCode_CollectionNotExists,
		mentions(reason, "collection not found", "can't find collection"):
		return vectors.ErrNoCollection
	case code == codeNotLoaded, mentions(reason, "collection not loaded"):
		return vectors.ErrNotLoaded
	case code == codeTooManyCollections:
		return fault.Refused.Errorf("%s (drop collections that nothing uses, lower keep.versions, or raise the server's limit)", reason)
	case code == codeNoIndex, legacy == commonpb.ErrorCode_IndexNotExist:
		return errNoIndex
	case code == codeRateLimited, legacy == commonpb.ErrorCode_RateLimit, mentions(reason, "rejected by grpc RateLimiter"):
		return fmt.Errorf("%w: %s", errRateLimited, reason)
	case mentions(reason, "database not found", "database:"+c.options.Database+" not found", "out of range", "failed to create query plan"):
		return fault.Config.Errorf("%s", reason)
	default:
		return fmt.Errorf("%s (code %d)", reason, code)
	}
}

func mentions(reason string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(reason, phrase) })
}

// clean makes a server's words fit for an error.
func (c *Client) clean(reason string) string {
	for _, secret := range []string{c.options.Password, c.options.APIKey} {
		if secret != "" {
			reason = strings.ReplaceAll(reason, secret, "***")
		}
	}
	if len(reason) > maxReason {
		reason = strings.ToValidUTF8(reason[:maxReason/2]+" ... "+reason[len(reason)-maxReason/2:], "")
	}
	return strings.Join(strings.Fields(reason), " ")
}

// unless returns nil in place of the harmless error.
func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
