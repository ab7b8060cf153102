package blend_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/spec"
	"feeder/serving/blend"
)

var update = flag.Bool("update", false, "rewrite the plot in docs")

const (
	plotPath = "../../docs/reference/share-controller.svg"
	// A point is the share of so many pages. Demand changes halfway.
	points, pagesPerPoint = 160, 5
	demandBefore          = 0.1
	demandAfter           = 0.5
)

type curve struct {
	title  string
	shares []float64
}

func runCurve(title string, gains spec.Control) curve {
	b, tr := blend.New(sceneOf(0.3, gains)), newTraffic(1, probability, 50, demandBefore)
	c := curve{title: fmt.Sprintf("%s (P %g, I %g)", title, gains.P, gains.I)}
	for point := range points {
		if point == points/2 {
			tr.rate = demandAfter
		}
		c.shares = append(c.shares, tr.serve(b, pagesPerPoint))
	}
	return c
}

// over returns the shares between two numbers of requests.
func (c curve) over(from, to int) []float64 { return c.shares[from/pagesPerPoint : to/pagesPerPoint] }

func mean(shares []float64) (sum float64) {
	for _, share := range shares {
		sum += share
	}
	return sum / float64(len(shares))
}

func TestTheIntegralTermHoldsTheShareAndTooMuchOfItOvershoots(t *testing.T) {
	gains := spec.DefaultControl()
	tuned := runCurve("Default gains: settles, and follows demand", gains)
	gains.I = 0
	proportional := runCurve("No integral term: a gap remains", gains)
	gains.I = 3
	eager := runCurve("Too high a gain: overshoots and swings", gains)

	wantShare(t, "settled", mean(tuned.over(150, 400)), 0.3)
	wantShare(t, "after demand rose", mean(tuned.over(550, 800)), 0.3)
	if jump := tuned.over(400, 405)[0]; jump < 0.5 {
		t.Errorf("the change in demand moved the share only to %.2f", jump)
	}
	short, excess := mean(proportional.over(150, 400)), mean(proportional.over(550, 800))
	if short > 0.2 || short < demandBefore || excess < 0.4 {
		t.Errorf("without the integral term the shares are %.2f and %.2f, want both far from 0.3", short, excess)
	}
	peak, tunedPeak := slices.Max(eager.over(0, 400)), slices.Max(tuned.over(0, 400))
	if peak < 0.5 || tunedPeak > 0.42 {
		t.Errorf("the share peaks at %.2f with a high gain, and at %.2f with the default", peak, tunedPeak)
	}
	t.Logf("no integral: %.3f, then %.3f; peaks: %.3f with a high gain, %.3f with the default", short, excess, peak, tunedPeak)

	drawn := draw(tuned, proportional, eager)
	if *update {
		if err := os.WriteFile(plotPath, []byte(drawn), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	saved, err := os.ReadFile(plotPath)
	if err != nil || !samePicture(string(saved), drawn) {
		t.Errorf("%s is stale (%v); run: go test ./serving/blend -run Integral -update", plotPath, err)
	}
}

func draw(curves ...curve) string {
	const left, width, height, pitch = 50, 640, 140, 180
	var svg strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	total := pitch*len(curves) + 45
	line(`<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%d" font-family="sans-serif" font-size="12" fill="#333">`, total)
	line(`<title>A category's share of the items shown, with a target of 30%%</title>`)
	line(`<rect width="720" height="%d" fill="#fff"/>`, total)
	for i, c := range curves {
		top := 30 + pitch*i
		y := func(share float64) float64 { return float64(top) + height*(1-share) }
		line(`<text x="%d" y="%d" font-weight="bold">%s</text>`, left, top-8, c.title)
		line(`<rect x="%d" y="%d" width="%d" height="%d" fill="none" stroke="#bbb"/>`, left, top, width, height)
		line(`<path d="M%d %dv%d" stroke="#bbb"/>`, left+width/2, top, height)
		line(`<path d="M%d %.0fh%d" stroke="#c33" stroke-dasharray="5 3"/>`, left, y(0.3), width)
		for _, share := range []float64{0, 0.3, 0.6, 1} {
			line(`<text x="%d" y="%.0f" text-anchor="end">%.0f%%</text>`, left-6, y(share)+4, 100*share)
		}
		var path []string
		for point, share := range c.shares {
			path = append(path, fmt.Sprintf("%d,%.1f", left+width*point/points+2, y(share)))
		}
		line(`<polyline fill="none" stroke="#1a5fb4" stroke-width="1.3" points="%s"/>`, strings.Join(path, " "))
	}
	for quarter := range 5 {
		line(`<text x="%d" y="%d" text-anchor="middle">%d</text>`, left+width*quarter/4, total-39, points*pagesPerPoint*quarter/4)
	}
	line(`<text x="%d" y="%d" text-anchor="middle">Requests for 50 items. Halfway, the category goes from %.0f%% to %.0f%% of the candidates. Dashed: the target.</text>`,
		left+width/2, total-15, 100*demandBefore, 100*demandAfter)
	line(`</svg>`)
	return svg.String()
}

var (
	curvePattern = regexp.MustCompile(`points="[^"]*"`)
	yPattern     = regexp.MustCompile(`,([0-9.]+)`)
)

// samePicture lets the curves differ by a pixel on average: processors round differently
// in the last digit, which can swap two items.
func samePicture(a, b string) bool {
	ysA, ysB := yPattern.FindAllStringSubmatch(a, -1), yPattern.FindAllStringSubmatch(b, -1)
	if curvePattern.ReplaceAllString(a, "") != curvePattern.ReplaceAllString(b, "") || len(ysA) != len(ysB) {
		return false
	}
	var distance float64
	for i := range ysA {
		yA, _ := strconv.ParseFloat(ysA[i][1], 64)
		yB, _ := strconv.ParseFloat(ysB[i][1], 64)
		distance += math.Abs(yA - yB)
	}
	return distance <= float64(len(ysA))
}
