// Package accounts lets the tree resolve the user's own name where that comes from a
// directory such as LDAP or SSSD, which the tree must not reach.
//
// The C library asks the name service cache, nscd, before anything else. A Server stands in for
// it, and knows only /etc/passwd, /etc/group and the user's own entries. It asks the
// directory once, before the tree starts, so nothing that the tree says leaves the machine.
package accounts

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"ksupervise/internal/system"
)

// Socket is where the C library looks for nscd.
const Socket = "/var/run/nscd/socket"

// directoryWait is how long a start waits for a directory that does not answer.
const directoryWait = 5 * time.Second

// An entry is the fields of one line of passwd(5) or group(5).
type entry []string

// The fields that both have, and how many each has.
const (
	nameField, idField        = 0, 2
	passwdFields, groupFields = 7, 4
)

type table []entry

func parse(text []byte, fields int) (t table) {
	for line := range strings.Lines(string(text)) {
		if e := strings.Split(strings.TrimSuffix(line, "\n"), ":"); len(e) == fields {
			t = append(t, e)
		}
	}
	return t
}

func (t table) find(field int, key string) entry {
	if i := slices.IndexFunc(t, func(e entry) bool { return e[field] == key }); i >= 0 {
		return t[i]
	}
	return nil
}

// ask returns what the system's name service has under those numbers, without any password hash.
func ask(database string, fields int, ids ...int) table {
	limit, cancel := context.WithTimeout(context.Background(), directoryWait)
	defer cancel()
	getent := system.Command(limit, nil, "getent", database)
	for _, id := range ids {
		getent.Args = append(getent.Args, strconv.Itoa(id))
	}
	text, _ := getent.Output() // it fails if any one is unknown, and prints the others
	t := parse(text, fields)
	for _, e := range t {
		e[1] = "x"
	}
	return t
}

// load returns the users and groups to serve, or nothing if the tree needs no help or can get none.
func load() (users, groups table) {
	text, _ := os.ReadFile("/etc/passwd")
	if users = parse(text, passwdFields); users.find(idField, strconv.Itoa(os.Getuid())) != nil {
		return nil, nil
	}
	own := ask("passwd", passwdFields, os.Getuid())
	if own == nil {
		return nil, nil
	}
	text, _ = os.ReadFile("/etc/group")
	ids, _ := os.Getgroups()
	return append(users, own...), append(parse(text, groupFields), ask("group", groupFields, append(ids, os.Getgid())...)...)
}
