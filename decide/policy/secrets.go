package policy

import (
	"os"
	"path"
	"slices"
	"strings"

	"ksupervise/internal/mask"
)

// secretWords mark a variable wherever they stand in its name, as in SECRET_KEY_BASE or TOKEN_GITHUB.
var secretWords = strings.Fields("SECRET SECRETS TOKEN PASSWORD PASSWD PASSPHRASE CREDENTIAL CREDENTIALS APIKEY JWT PAT")

// secretVariables returns the names of the caller's variables that look like secrets, except those to keep.
func secretVariables(keep []string) (names []string) {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); !slices.Contains(keep, name) && looksSecret(name, value) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// looksSecret accepts all that the log would mask, and more.
func looksSecret(name, value string) bool {
	const shortest = 8 // less is a switch or a limit, as in TOKEN_LIMIT=4096
	name = strings.ToUpper(name)
	named := strings.Contains(name, "API_KEY") || slices.ContainsFunc(strings.Split(name, "_"), func(word string) bool { return slices.Contains(secretWords, word) })
	return mask.Text(name+"="+value) != name+"="+value || strings.Contains(value, "PRIVATE KEY-----") ||
		named && len(value) >= shortest && !namesFile(value)
}

func namesFile(value string) bool {
	_, err := os.Stat(value)
	return path.IsAbs(value) && err == nil
}
