package session

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"ksupervise/decide"
)

// lostFiles says so if the command line names a file that the command has left in its private /tmp. The user then expects to find it.
func lostFiles(redirects []decide.Redirect, argv []string) (notes []string) {
	for _, r := range redirects {
		entries, _ := os.ReadDir(r.To)
		for _, entry := range entries {
			name := r.From + "/" + entry.Name()
			if slices.ContainsFunc(argv, func(argument string) bool { return strings.Contains(argument, name) }) {
				notes = append(notes, fmt.Sprintf("%s was in the run's own %s, and has been removed with it; to keep a file, write it into the workspace, or into a directory given with --write", name, r.From))
			}
		}
	}
	return notes
}
