package vectors

import (
	"math"

	"feeder/internal/spec"
)

// Nearness scores two vectors of one length as a search does: higher is nearer.
func Nearness(metric spec.Metric, a, b []float32) float32 {
	switch metric {
	case spec.L2:
		var sum float32
		for i, x := range a {
			sum += (x - b[i]) * (x - b[i])
		}
		return -sum
	case spec.Cosine:
		return dot(a, b) / (norm(a) * norm(b))
	default:
		return dot(a, b)
	}
}

// dot keeps four sums, so that the processor need not wait for each addition.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i, x := range a {
		s0 += x * b[i]
	}
	return s0 + s1 + s2 + s3
}

func norm(v []float32) float32 { return float32(math.Sqrt(float64(dot(v, v)))) }

func normalise(v []float32) {
	length := norm(v)
	for i := range v {
		v[i] /= length
	}
}
