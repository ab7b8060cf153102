package dataset

import (
	"math"
	"strconv"
	"time"

	"github.com/sigurn/crc16"

	"feeder/internal/run/catalog"
)

const (
	// A version has enough buckets to spread over a cluster, each small enough to migrate without a stall.
	spreadBuckets = 128
	minBucketRows = 128
	maxBucketSize = 8 << 20

	clusterSlots = 16384
	// mostMasters is the largest cluster that an id is chosen for.
	mostMasters = 12
	// maxIDs and maxTags bound the search for an id to a few milliseconds.
	maxIDs, maxTags = 512, 1 << 16
)

var slotChecksum = crc16.MakeTable(crc16.CRC16_XMODEM)

// Buckets returns how many buckets a version of the given size is kept in.
func Buckets(size catalog.Size) int {
	bySpread := min(size.Rows/minBucketRows+1, spreadBuckets)
	bySize := size.Rows*size.RowBytes/maxBucketSize + 1
	return int(max(bySpread, bySize))
}

// BucketTag returns the hash tag that places one of a version's buckets on a Redis cluster.
func BucketTag(version string, bucket int) string { return version + ":" + strconv.Itoa(bucket) }

// NewVersionID returns an id for a version of the given size. The id decides where a cluster puts the
// buckets, and chance alone can give one master half as much again as another. So this takes the best of many ids.
func NewVersionID(now time.Time, size catalog.Size) string {
	buckets := Buckets(size)
	tries := max(min(maxIDs, buckets*buckets, maxTags/buckets), 1)
	best, least := "", math.Inf(1)
	for range tries {
		id := catalog.NewID(now)
		if skew := skewOf(id, buckets); skew < least {
			best, least = id, skew
		}
	}
	return best
}

// skewOf returns by how many buckets, at worst, a master's share differs from an even one.
// It takes each master to have one equal range of slots, as in a new cluster.
func skewOf(version string, buckets int) float64 {
	slots := make([]int, buckets)
	for bucket := range slots {
		slots[bucket] = int(crc16.Checksum([]byte(BucketTag(version, bucket)), slotChecksum)) % clusterSlots
	}
	var worst float64
	for masters := 2; masters <= mostMasters; masters++ {
		var held [mostMasters]int
		for _, slot := range slots {
			held[slot*masters/clusterSlots]++
		}
		even := float64(buckets) / float64(masters)
		for _, n := range held[:masters] {
			worst = max(worst, math.Abs(float64(n)-even))
		}
	}
	return worst
}
