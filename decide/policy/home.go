package policy

import (
	"maps"
	"path/filepath"
	"strings"

	"ksupervise/decide/internal/home"
	"ksupervise/internal/files"
)

// HomeLinks returns the symbolic links that make the roots in the real home appear in the
// tree's. Each key is a path in the scratch directory, and its value is the root.
func (p *Policy) HomeLinks() map[string]string { return maps.Clone(p.homeLinks) }

// addHomeLinks links a root under the name that it was given and under its real one: ~/.gitconfig may itself be a link.
func (p *Policy) addHomeLinks(r request) {
	if files.Overlap(r.Path, p.Workspace) { // the link would lead in a circle
		return
	}
	given, _ := filepath.Abs(files.ExpandHome(r.given, p.Home))
	if named := filepath.Clean(userHome()); files.Under(given, named) {
		given = p.Home + strings.TrimPrefix(given, named)
	}
	for _, name := range append(p.homes.InScratch(given), p.homes.InScratch(r.Path)...) {
		p.homeLinks[name] = r.Path
	}
}

// Homes pairs the directories of the scratch with the user's real ones.
func (p *Policy) Homes() home.Map { return p.homes }
