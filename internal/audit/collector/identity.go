package collector

import (
	"context"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"ksupervise/internal/system"
)

// subordinateUIDs lists the further uids that each user may take in a container.
const subordinateUIDs = "/etc/subuid"

// holderOf returns the user to whom the file lends a uid, or else that uid. Otherwise one user could have thousands of quotas, and no name.
func holderOf(uid uint32, file string) uint32 {
	text, _ := os.ReadFile(file) // without it nobody has any
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) != 3 {
			continue
		}
		first, _ := strconv.ParseUint(fields[1], 10, 32)
		count, _ := strconv.ParseUint(fields[2], 10, 32)
		if uint64(uid) < first || uint64(uid) >= first+count || nameOf(uid) != "" { // a directory service may use the same numbers
			continue
		}
		holder := fields[0]
		if found, err := user.Lookup(holder); err == nil {
			holder = found.Uid
		} else if entry := askDirectoryService(holder); len(entry) > 2 {
			holder = entry[2]
		}
		if number, err := strconv.ParseUint(holder, 10, 32); err == nil {
			return uint32(number)
		}
	}
	return uid
}

// nameOf returns "" for a uid that has no account.
func nameOf(uid uint32) string {
	id := strconv.FormatUint(uint64(uid), 10)
	if found, err := user.LookupId(id); err == nil {
		return found.Username
	}
	return askDirectoryService(id)[0]
}

// askDirectoryService returns the fields of a user's line of passwd, or one empty field. A static program cannot ask such a service itself.
func askDirectoryService(nameOrUID string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	entry, _ := system.Command(ctx, nil, "getent", "passwd", "--", nameOrUID).Output()
	return strings.Split(string(entry), ":")
}
