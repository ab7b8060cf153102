package config

import _ "time/tzdata" // zones must not depend on what the machine has installed
