package policy

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"ksupervise/decide"
	"ksupervise/decide/internal/protect"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/roots"
	"ksupervise/internal/autorun"
	"ksupervise/internal/files"
)

// Protects reports whether any pattern of Protect, ProtectAutorun or Hide is in force.
func (p *Policy) Protects() bool { return len(p.Protect)+len(p.Hide) > 0 || p.ProtectAutorun }

// notInScratch ends a list that does not hold in the scratch directory. Programs keep
// temporary files and settings there, under the same names as the real ones.
var notInScratch = []string{"!/" + Scratch, "!/" + Scratch + "/**"}

// addPatterns makes the lists of patterns. The user's are in s, without those that the site requires.
func (p *Policy) addPatterns(s Settings, entrances []roots.Entrance) error {
	if !p.Protects() {
		return nil
	}
	// The site's patterns are lists of their own, so that no exception of the user's can undo them.
	var lists []*protect.List
	add := func(s Settings, protectName, hideName string) {
		if len(s.Hide) > 0 {
			lists = append(lists, &protect.List{Setting: hideName, Patterns: s.Hide, Hides: true})
		}
		if len(s.Protect) > 0 {
			lists = append(lists, &protect.List{Setting: protectName, Patterns: slices.Concat(s.Protect, notInScratch)})
		}
	}
	if p.site != nil {
		add(p.site.limits, "the site policy's protect", "the site policy's hide")
	}
	add(s, "--protect", "--hide")
	if p.ProtectAutorun {
		// Git's files count in the scratch too: git runs in any nested repository that the index names.
		lists = append(lists, &protect.List{Setting: "--protect-autorun", Patterns: autorun.GitPatterns(), Git: true},
			&protect.List{Setting: "--protect-autorun", Patterns: slices.Concat(autorun.ToolPatterns(), notInScratch), CountsRootName: true})
	}
	for name, patterns := range map[string][]string{"protect": s.Protect, "hide": s.Hide} {
		for _, pattern := range patterns {
			if err := p.checkAbsolute(name, pattern); err != nil {
				return err
			}
		}
	}
	p.patterns = decide.Patterns{Lists: lists, Roots: p.patternRoots(entrances)}
	return nil
}

func (p *Policy) patternRoots(entrances []roots.Entrance) protect.Roots {
	return protect.Roots{Writable: append([]string{p.Workspace}, p.Write...), ReadOnly: p.Read, Entrances: entrances}
}

// checkAbsolute catches an absolute path that was given as a pattern, where it would protect nothing.
func (p *Policy) checkAbsolute(name, pattern string) error {
	if !strings.HasPrefix(pattern, "/") || !strings.Contains(strings.Trim(pattern, "/"), "/") {
		return nil
	}
	explicit := slices.Concat([]string{p.Workspace}, p.Write, p.Read)
	if slices.ContainsFunc(explicit, func(root string) bool { _, err := os.Lstat(root + pattern); return err == nil }) {
		return nil
	}
	l := resolve.Locate(pattern)
	for _, root := range explicit {
		for _, whole := range []string{pattern, l.Path} {
			if files.Under(whole, root) {
				return badValue(name, pattern, "a pattern starts at its root, %s; write %s", root, "/"+strings.TrimLeft(whole[len(root):], "/")+map[bool]string{true: "*"}[whole == root])
			}
		}
	}
	if l.Exists() {
		p.Warnings = append(p.Warnings, fmt.Sprintf("--%s %s is a pattern that starts at the workspace and each other root; it says nothing of %s itself", name, pattern, l.Path))
	}
	return nil
}
