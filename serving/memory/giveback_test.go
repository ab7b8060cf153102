package memory_test

import (
	"runtime"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/serving/memory"
)

func TestTheMemoryOfABurstGoesBackToTheSystem(t *testing.T) {
	resident := func() uint64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapSys - stats.HeapReleased
	}
	claim, part := new(memory.Budget).Claim(), make([]byte, 1<<20)
	for range memory.MaxReply / len(part) {
		_, err := claim.Write(part)
		want(t, "a write", err, nil)
	}
	claim.Release()
	testwait.Until(t, "the replies' memory is released", func() bool { return resident() < memory.MaxReply/2 })
}
