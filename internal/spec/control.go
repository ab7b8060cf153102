package spec

// Control has the gains of the controller that holds a category's share, and the bound on its bonus.
type Control struct {
	P, I, D  float64
	MaxBonus float64
}

// DefaultControl returns the gains of a scene that sets none.
func DefaultControl() Control { return Control{P: 1, I: 0.1, MaxBonus: 10} }
