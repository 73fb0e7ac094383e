// Package mask hides passwords and tokens in text that is to be logged.
package mask

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	masked = "***"
	// maxArgv is how many bytes of a command line are kept.
	maxArgv = 128 << 10

	// secretName matches the end of a name whose value is a secret. So
	// --api-key and DB_PASSWORD match; --password-store and --token-file do not.
	secretName = `(?:pass(?:word|wd|phrase)|[-_]p(?:ass|wd)|secret|token|credentials?|(?:api|access|secret|private|licen[cs]e|auth)[-_]?key|_key|access[-_]?code)`
	// secretValue matches a quoted string or a word.
	secretValue = `(?:"[^"]*"|'[^']*'|[^\s"'&;|]+)`
)

// secretSigns are cheap to look for, and every secret pattern needs one of them.
var secretSigns = []string{
	"pass", "pwd", "secret", "token", "credential", "key", "authorization", "cookie", "bearer", "access", "@", "-u",
	"ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "sk-", "xox", "akia", "eyj",
}

type secretPatterns struct {
	flag  *regexp.Regexp   // an argument whose successor is a secret
	login *regexp.Regexp   // USER:PASSWORD, after -u, --user or --proxy-user
	whole *regexp.Regexp   // an argument that is NAME=SECRET, whatever the secret holds
	parts []*regexp.Regexp // secrets within text; groups 1 and 2 stand before and after
}

var secrets = sync.OnceValue(func() secretPatterns {
	return secretPatterns{
		flag:  regexp.MustCompile(`(?i)^-[\w-]*` + secretName + `$`),
		login: regexp.MustCompile(`(?s)^([\w.@-]+:).*\D.*$`),
		whole: regexp.MustCompile(`(?is)^(-[\w.-]*` + secretName + `=).+$|^([\w.]*` + secretName + `=)\S+$`),
		parts: []*regexp.Regexp{
			regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]+(@)`),
			// A password with a slash, unless it reads as a port and a path.
			regexp.MustCompile(`(://[^\s/:@\[]*:)(?:/|\d*[^\s\d/@"';|])[^\s@"';|]*(@)`),
			regexp.MustCompile(`(?i)(https?://)[^\s/:@?#"';|]+(@)`),
			regexp.MustCompile(`(?i)((?:authorization|cookie|x-[\w-]*(?:key|token)|private-token): *)[^"'\n]+`),
			regexp.MustCompile(`(?i)(\bbearer +)[\w.~+/=-]{8,}`),
			regexp.MustCompile(`(?i)(` + secretName + `(?:=|["']? += *|["']: *|: +))` + secretValue),
			regexp.MustCompile(`(?i)((?:^|\s)-[\w-]*` + secretName + ` +)` + secretValue),
			regexp.MustCompile(`((?:^|\s)(?:-u[ =]?|--(?:proxy-)?user[ =])["']?[\w.@-]+:)[^\s"']*[^\s"'\d][^\s"']*`),
			regexp.MustCompile(`\b(?:(?:gh[pos]_|github_pat_|glpat-|sk-|xox[a-z]-)[\w-]{20,}|AKIA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)`),
		},
	}
})

func mayHoldSecret(s string) bool {
	s = strings.ToLower(s)
	return slices.ContainsFunc(secretSigns, func(sign string) bool { return strings.Contains(s, sign) })
}

// Text hides what looks like a secret. It cannot know a bare password.
func Text(s string) string {
	if !mayHoldSecret(s) {
		return s
	}
	if whole := secrets().whole; whole.MatchString(s) {
		return whole.ReplaceAllString(s, "${1}${2}"+masked)
	}
	for _, part := range secrets().parts {
		s = part.ReplaceAllString(s, "${1}"+masked+"${2}")
	}
	return s
}

// maskArgument hides the secrets in arg, which follows the argument previous.
func maskArgument(previous, arg string) string {
	switch {
	case previous == "-u" || previous == "--user" || previous == "--proxy-user":
		return Text(secrets().login.ReplaceAllString(arg, "${1}"+masked))
	case strings.HasPrefix(previous, "-") && !strings.HasPrefix(arg, "--") && mayHoldSecret(previous) && secrets().flag.MatchString(previous):
		return masked
	}
	return Text(arg)
}

// Argv returns a command line with its secrets hidden, and whether it had to be cut to 128 KiB.
func Argv(argv []string) (kept []string, cut bool) {
	kept, room, previous := make([]string, 0, min(len(argv), 64)), maxArgv, ""
	for _, arg := range argv {
		safe := maskArgument(previous, arg)
		if len(safe) >= room {
			return append(kept, safe[:room]), true
		}
		kept, room, previous = append(kept, safe), room-len(safe)-1, arg
	}
	return kept, false
}
