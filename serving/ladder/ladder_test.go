package ladder_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"feeder/serving/api"
	"feeder/serving/ladder"
)

func limited(requests int, perSecond float64) *ladder.Ladder {
	l := &ladder.Ladder{}
	l.Limit(requests, perSecond)
	return l
}

// hold keeps so many requests in flight for a time, and returns how long of it the ladder was light.
func hold(l *ladder.Ladder, requests int, d time.Duration) (light time.Duration) {
	const tick = 10 * time.Millisecond
	for l.State().InFlight < requests {
		l.Enter()
	}
	for l.State().InFlight > requests {
		l.Leave()
	}
	for range d / tick {
		time.Sleep(tick)
		if l.State().Light {
			light += tick
		}
	}
	return light
}

// offer sends evenly spaced requests that take no time.
func offer(l *ladder.Ladder, perSecond float64, d time.Duration) (admitted, light, shed int) {
	for range int(perSecond * d.Seconds()) {
		time.Sleep(time.Duration(float64(time.Second) / perSecond))
		a := l.Enter()
		if a.Shed {
			shed++
			continue
		}
		admitted++
		if a.Light {
			light++
		}
		l.Leave()
	}
	return admitted, light, shed
}

func TestBetweenTheThresholdsTheStepStaysWhatItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limited(100, 0)
		if light := hold(l, 70, time.Minute); light != 0 {
			t.Errorf("70%% from below was light for %s", light)
		}
		if used := l.State().Utilisation; math.Abs(used-0.7) > 0.001 {
			t.Errorf("the utilisation is %v", used)
		}
		if light := hold(l, 80, 2*time.Second); light < time.Second {
			t.Errorf("80%% for two seconds was light for only %s", light)
		}
		if light := hold(l, 55, time.Minute); light != time.Minute {
			t.Errorf("55%% from above was light for only %s", light)
		}
		if light := hold(l, 10, time.Minute); light < 2*time.Second || light > 2200*time.Millisecond {
			t.Errorf("after the load fell it was light for %s, want just over 2s", light)
		}
	})
}

func TestNeitherASpikeNorALullChangesTheStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limited(100, 0)
		if light := hold(l, 100, 200*time.Millisecond) + hold(l, 0, 5*time.Second); light != 0 {
			t.Errorf("a spike made it light for %s", light)
		}
		hold(l, 100, 5*time.Second)
		for range 10 {
			if light := hold(l, 0, 1500*time.Millisecond) + hold(l, 70, 1500*time.Millisecond); light != 3*time.Second {
				t.Fatalf("it was light for %s of a lull and a rise", light)
			}
		}
	})
}

func TestTheFirstRequestAfterASilenceIsNormal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limited(100, 100)
		if _, light, _ := offer(l, 500, 2*time.Second); light == 0 {
			t.Fatal("it was never light")
		}
		time.Sleep(5 * time.Second)
		if got := l.Enter(); got != (ladder.Admission{Forced: api.Normal}) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestRequestsPastTheLimitAreShedAndTakeNoPlace(t *testing.T) {
	l := limited(2, 0)
	for i, want := range []bool{false, false, true, true} {
		if got := l.Enter().Shed; got != want {
			t.Errorf("request %d: shed is %v", i, got)
		}
	}
	if s := l.State(); s.InFlight != 2 || s.Shed != 2 {
		t.Errorf("got %+v", s)
	}
	l.Leave()
	if l.Enter().Shed {
		t.Error("the place that was left was not given")
	}
	l.Limit(3, 0)
	if l.Enter().Shed || !l.Enter().Shed {
		t.Error("a raised limit did not count the requests in hand")
	}
}

func TestFiveTimesTheRateAdmitsTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limited(256, 100)
		admitted, light, shed := offer(l, 500, 10*time.Second)
		if admitted < 1000 || admitted > 1025 || light < 950 || l.State().Shed != int64(shed) {
			t.Errorf("%d admitted, %d light, %d shed, and %+v", admitted, light, shed, l.State())
		}
		offer(l, 30, 5*time.Second)
		if _, light, shed := offer(l, 30, 5*time.Second); light+shed > 0 {
			t.Errorf("after the flood, %d were light and %d shed", light, shed)
		}
	})
}

func TestHalfTheRateIsNoOverloadHoweverLowTheRate(t *testing.T) {
	for _, limit := range []float64{0.5, 2, 10, 100} {
		synctest.Test(t, func(t *testing.T) {
			l := limited(256, limit)
			if _, light, shed := offer(l, limit/2, time.Minute); light+shed > 0 || l.State().Light {
				t.Errorf("at half of %v/s, %d were light and %d shed", limit, light, shed)
			}
			if _, light, _ := offer(l, limit*0.9, time.Minute); light == 0 {
				t.Errorf("at 90%% of %v/s, none was light", limit)
			}
		})
	}
}

func TestSettingTheSameRateAgainGivesNoNewBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limited(256, 4)
		l.Enter()
		l.Limit(256, 4)
		if !l.Enter().Shed {
			t.Error("a second request was admitted at once")
		}
		l.Limit(256, 0)
		if l.Enter().Shed {
			t.Error("the rate still holds after it was lifted")
		}
	})
}

func TestAForcedStepStandsUntilLiftedAndTheLimitStillHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limited(1, 0)
		l.Force(api.Emergency)
		time.Sleep(time.Hour)
		if first, second := l.Enter(), l.Enter(); first != (ladder.Admission{Forced: api.Emergency}) || !second.Shed {
			t.Errorf("got %+v and %+v", first, second)
		}
		l.Leave()
		for _, lift := range []api.Step{api.Normal, ""} {
			l.Force(api.Pumpkin)
			l.Force(lift)
			if l.State().Forced != api.Normal {
				t.Errorf("%q left %+v", lift, l.State())
			}
		}
	})
}
