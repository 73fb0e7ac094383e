// Package credential recognises files that hold passwords, tokens or keys, by their names and by
// their text. No hint proposes such a file, and none becomes readable unless the user names it.
//
// It cannot recognise a bare password in a file of an ordinary name.
package credential

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/internal/files"
)

// names are those of files and directories that hold credentials, wherever they lie.
var names = strings.Fields(`.ssh .gnupg .aws .azure .kube .docker .password-store .pki .netrc .npmrc .pypirc .condarc .env .git-credentials
	.mozilla .thunderbird .vault-token .pgpass .my.cnf .s3cfg .boto .oci gcloud rclone keyrings kwalletd credentials credentials.toml`)

// systemPlaces hold the machine's credentials, or what belongs to other processes.
var systemPlaces = strings.Fields(`/etc/shadow /etc/gshadow /etc/sudoers /etc/sudoers.d /etc/ssh /etc/ssl/private /etc/pki/tls/private
	/etc/krb5.keytab /etc/ksupervise /proc /dev/pts /dev/shm /run/secrets /run/user`)

// IsName reports whether one part of a path is a name under which programs keep credentials.
func IsName(part string) bool { return slices.Contains(names, part) }

// InPath reports whether a path goes through such a name.
func InPath(name string) bool { return slices.ContainsFunc(strings.Split(name, "/"), IsName) }

// OfSystem reports whether a path is, holds or lies in a place of the machine's credentials.
func OfSystem(name string) bool {
	return slices.ContainsFunc(systemPlaces, func(place string) bool { return files.Overlap(name, place) })
}

var suggestiveName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)passw|secret|credential|cookies|keytab|keystore|^id_|^private|(^|[._-])(o?auth|tokens?|logins?)([._-]|$)|^keys?([._-]|$)|[._-]keys?$|(api|access)[._-]?key|\.(pem|p12|pfx|jks|kdbx|lic)$`)
})

// Suggests reports whether a file's name reads as if it held a credential. It suits
// settings and saved state. Libraries and programs often have such names, and hold none.
func Suggests(name string) bool {
	return IsName(path.Base(name)) || suggestiveName().MatchString(path.Base(name))
}

// keywords end or begin the name of a setting whose value is secret.
var keywords = strings.Fields("passw passphrase _pass requirepass secret token credential apikey api_key api-key access_key accesskey license_key _auth bindpw pwd")

type textPatterns struct{ assigned, alone, placeholder, login *regexp.Regexp }

var patterns = sync.OnceValue(func() textPatterns {
	return textPatterns{
		assigned:    regexp.MustCompile(`^[\w.-]*["']?[ \t]*(?:<-|=>|[=:>]|value=)[ \t]*["']?([^\s"'<,;]+)`),
		alone:       regexp.MustCompile(`^\w*[ \t]+([^\s=:]\S*)[ \t]*(?:\r?\n|$)`),
		placeholder: regexp.MustCompile(`^(?:true|false|yes|no|on|off|none|null|nil|\d|[$%*/{(\[@~].*)$`),
		login:       regexp.MustCompile(`^://[^\s/@"'<>]+@`),
	}
})

// InText reports whether text holds a private key, a URL with a login, or a setting such as "password = …".
func InText(text []byte) bool {
	text = bytes.ToLower(text)
	p := patterns()
	isSecret := func(match [][]byte) bool { return match != nil && !p.placeholder.Match(match[1]) }
	return bytes.Contains(text, []byte("private key-----")) || bytes.Contains(text, []byte("authorization:")) ||
		anywhere(text, "://", func(_, rest []byte) bool { return p.login.Match(rest) }) ||
		slices.ContainsFunc(keywords, func(word string) bool {
			return anywhere(text, word, func(line, rest []byte) bool {
				// Without a sign between them, name and value must be all of the line, or any sentence would count.
				return isSecret(p.assigned.FindSubmatch(rest)) || !bytes.ContainsAny(bytes.TrimLeft(line, " \t"), " \t#") && isSecret(p.alone.FindSubmatch(rest))
			})
		})
}

// anywhere reports whether fits accepts some place of word in text. It gets the line before that
// place and the text from there on, both cut short. A pattern over all of the text would take far longer.
func anywhere(text []byte, word string, fits func(line, rest []byte) bool) bool {
	const reach = 256
	for at := 0; ; at++ {
		next := bytes.Index(text[at:], []byte(word))
		if next < 0 {
			return false
		}
		at += next
		before := text[max(0, at-reach):at]
		if fits(before[bytes.LastIndexByte(before, '\n')+1:], text[at:min(len(text), at+reach)]) {
			return true
		}
	}
}

// HeldBy reports whether a file, or one of the first files in a directory, seems to hold a credential.
// A socket counts as one, since it often leads to an agent.
func HeldBy(name string) bool {
	const mostEntries, mostDepth, mostBytes = 500, 3, 64 << 10
	type entry struct {
		path  string
		kind  fs.FileMode
		depth int
	}
	info, err := os.Stat(name)
	if err != nil {
		return Suggests(name)
	}
	for queue, seen := []entry{{name, info.Mode().Type(), 0}}, 1; len(queue) > 0; queue = queue[1:] {
		e := queue[0]
		if Suggests(e.path) || e.kind == fs.ModeSocket {
			return true
		}
		if worthReading := e.kind.IsRegular() || e.kind.IsDir() && e.depth < mostDepth && seen < mostEntries; !worthReading {
			continue
		}
		file, err := os.OpenFile(e.path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			continue // nor could a supervised program read it
		}
		children, _ := file.ReadDir(mostEntries) // each of these two fails on the other kind of file
		text, _ := io.ReadAll(io.LimitReader(file, mostBytes))
		if _ = file.Close(); InText(text) {
			return true
		}
		for _, child := range children {
			queue, seen = append(queue, entry{e.path + "/" + child.Name(), child.Type(), e.depth + 1}), seen+1
		}
	}
	return false
}
