package mask

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// secretFiles are the names of files in which any value may be a secret.
var secretFiles = []string{
	".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".dev.vars", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".git-credentials", ".htpasswd",
	"credentials", "credentials.*", "secrets", "secrets.*", "*.secret", "*.secrets", "*.tfvars", "*.key", "*.pem", "id_rsa", "id_dsa", "id_ecdsa*", "id_ed25519*",
}

type linePatterns struct {
	setting *regexp.Regexp // group 1 is a name without a value, and group 2 all before a value
	base64  *regexp.Regexp // a line of a key, as PEM and OpenSSH break them
}

var lines = sync.OnceValue(func() linePatterns {
	return linePatterns{
		// The last line of a key may end in "=", so a name without a value counts only in capitals.
		setting: regexp.MustCompile(`^([A-Z_]+=)$|^([\s#]*(?:export\s+)?(?:"?[A-Za-z_][\w.-]{0,63}"?\s*(?:=\s*|:\s+))|\s*)[^=\s]`),
		base64:  regexp.MustCompile(`^\s*[A-Za-z0-9+/]{64,76}={0,2}\s*$`),
	}
})

// IsSecretFile reports whether a file's name says that it holds secrets, as that of .env does.
func IsSecretFile(name string) bool {
	base := strings.ToLower(path.Base(name))
	return slices.ContainsFunc(secretFiles, func(pattern string) bool {
		matches, _ := path.Match(pattern, base)
		return matches
	})
}

// Line hides the secrets in a line of a file. Of a secret file it leaves only the names of settings.
func Line(line string, ofSecretFile bool) string {
	if strings.TrimSpace(line) == "" {
		return line
	} else if lines().base64.MatchString(line) && strings.Trim(line, " \t0123456789abcdefABCDEF") != "" {
		return masked
	} else if !ofSecretFile {
		return Text(line)
	}
	found := lines().setting.FindStringSubmatch(line)
	if found == nil {
		return masked
	} else if found[1] != "" {
		return line
	}
	return found[2] + masked
}
