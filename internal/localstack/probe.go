package localstack

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

const maxProbeReply = 64 << 10

// Exchange sends request over a new TCP connection and returns the first n bytes of the
// reply. It is enough for a Probe of most protocols.
func Exchange(ctx context.Context, address string, request []byte, n int) ([]byte, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	reply := make([]byte, n)
	if _, err := io.ReadFull(conn, reply); err != nil {
		return nil, fmt.Errorf("no reply from %s: %w", address, err)
	}
	return reply, nil
}

// expectHTTP fails unless a GET of url gives that status and a body that contains text.
func expectHTTP(ctx context.Context, url string, status int, text string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxProbeReply))
	if err != nil {
		return err
	}
	if resp.StatusCode != status || !strings.Contains(string(body), text) {
		return fmt.Errorf("GET %s: %s: %.200s", url, resp.Status, body)
	}
	return nil
}
