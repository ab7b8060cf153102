package versions

import (
	"strings"
)

func changesCatalog(command []string) bool {
	return len(command) > 3 && strings.HasPrefix(command[0], "eval") && strings.HasSuffix(command[3], ":catalog")
}
