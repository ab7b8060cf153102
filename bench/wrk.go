package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"feeder/internal/localstack"
)

// wrkScript builds its requests beforehand, since wrk shares the cores with the server.
const wrkScript = `local requests, sent = {}, 0
function init()
  for n = 1, %[1]d do
    local ids = {}
    for i = 1, %[2]d do ids[i] = math.random(0, %[3]d - 1) end
    requests[n] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, string.format('%[4]s', table.concat(ids, ",")))
  end
end
function request()
  sent = sent + 1
  return requests[sent %% #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print("result", summary.requests, summary.duration, latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout)
end
`

type throughput struct {
	rate float64
	p99  time.Duration
}

// closedLoop keeps 16 requests for random keys in flight. The servers take turns, and each one's round of median rate counts.
func (b *bench) closedLoop(ctx context.Context, urls []string, entities, rows, rounds int) ([]throughput, error) {
	dir, err := b.stack.Install(ctx, localstack.CondaProgram("wrk", "wrk", "4.2.0"))
	script := fmt.Sprintf(wrkScript, min(50_000, 500_000/entities), entities, rows, featuresRequest("%s"))
	if err = errors.Join(err, b.write("wrk.lua", script)); err != nil {
		return nil, err
	}
	all := make([][]throughput, len(urls))
	// The first round only warms the servers up.
	for round := -1; round < rounds; round++ {
		for i, url := range urls {
			_, output, err := measure(exec.CommandContext(ctx, filepath.Join(dir, "bin", "wrk"),
				"-t1", "-c16", "-d5s", "--timeout", "10s", "-s", filepath.Join(b.dir, "wrk.lua"), url))
			_, result, _ := strings.Cut(string(output), "result")
			var requests, microseconds, p99, failed float64
			if _, scanErr := fmt.Sscan(result, &requests, &microseconds, &p99, &failed); err != nil || scanErr != nil || failed > 0 {
				return nil, errors.Join(err, fmt.Errorf("wrk had failures:\n%s", output))
			}
			if round >= 0 {
				all[i] = append(all[i], throughput{rate: requests / microseconds * 1e6, p99: time.Duration(p99) * time.Microsecond})
			}
		}
	}
	medians := make([]throughput, len(urls))
	for i, each := range all {
		slices.SortFunc(each, func(a, b throughput) int { return cmp.Compare(a.rate, b.rate) })
		medians[i] = each[len(each)/2]
	}
	return medians, nil
}
