package spec

// Control has the gains of the controller that holds a category's share, and the bound on its bonus.
//
// A bonus counts doublings of rank, so that it does not depend on the scale of the scores. On a page
// of n, a bonus of b is the gap between the scores at ranks n/2^b and n*2^b. The gains apply once
// for each batch of items shown, to the shortfall divided by sqrt(target * (1 - target)).
type Control struct {
	P, I, D  float64
	MaxBonus float64
}

// DefaultControl returns the gains of a scene that sets none.
// D is zero because a share answers its bonus at once, so a derivative would add only noise.
func DefaultControl() Control { return Control{P: 0.2, I: 0.4, MaxBonus: 10} }
