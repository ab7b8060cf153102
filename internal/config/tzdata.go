package config

// Zones must not depend on what the machine has installed.
import _ "time/tzdata"
