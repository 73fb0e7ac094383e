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
func (p *Policy) Protects() bool { return hasPattern(p.Protect) || len(p.Hide) > 0 || p.ProtectAutorun }

// notInScratch ends a list that does not hold in the scratch directory. Programs keep
// temporary files and settings there, under the same names as the real ones.
var notInScratch = []string{"!/" + Scratch, "!/" + Scratch + "/**"}

// addPatterns makes the lists of patterns. The user's are in s, without those that the site requires.
func (p *Policy) addPatterns(s Settings, entrances []roots.Entrance) error {
	// The site's patterns are lists of their own, so that no exception of the user's can undo them.
	var lists []*protect.List
	add := func(s Settings, protectName, hideName string) {
		if len(s.Hide) > 0 {
			lists = append(lists, &protect.List{Setting: hideName, Patterns: s.Hide, Hides: true})
		}
		if hasPattern(s.Protect) {
			lists = append(lists, &protect.List{Setting: protectName, Patterns: slices.Concat(s.Protect, notInScratch)})
		}
	}
	if p.site != nil {
		add(p.site.limits, "the site policy's protect", "the site policy's hide")
	}
	add(s, "--protect", "--hide")
	var except []string
	if p.site == nil || !p.site.limits.ProtectAutorun {
		except = exceptionsAmong(s.Protect)
	}
	if p.ProtectAutorun {
		lists = append(lists, &protect.List{Setting: "--protect-autorun", Patterns: slices.Concat(autorun.Anywhere(), notInScratch), Autorun: true, Except: except})
	}
	for name, patterns := range map[string][]string{"protect": s.Protect, "hide": s.Hide} {
		for _, pattern := range patterns {
			if err := p.checkAbsolute(name, pattern); err != nil {
				return err
			}
		}
	}
	p.patterns = decide.Patterns{Lists: lists}
	if p.GuardAutorun = p.ProtectAutorun || !slices.Contains(s.turnedOff, "protect-autorun"); p.GuardAutorun {
		p.patterns.Autorun = &protect.Autorun{Strict: p.ProtectAutorun, Scratch: p.Workspace + "/" + Scratch, Except: except, Home: p.Home}
	}
	p.placePatterns(entrances)
	return nil
}

// hasPattern reports whether a list has more than exceptions.
func hasPattern(list []string) bool {
	return slices.ContainsFunc(list, func(pattern string) bool { return !strings.HasPrefix(pattern, "!") })
}

// exceptionsAmong returns, without their "!", the exceptions that also lift the guard on what acts
// by itself. One that names nothing, such as "!*/", is only about the user's own patterns.
func exceptionsAmong(patterns []string) (except []string) {
	for _, pattern := range patterns {
		if name, ok := strings.CutPrefix(pattern, "!"); ok && strings.Trim(name, "*/ ") != "" {
			except = append(except, name)
		}
	}
	return except
}

// placePatterns tells the patterns and the guard where the roots are.
func (p *Policy) placePatterns(entrances []roots.Entrance) {
	writable := append([]string{p.Workspace}, p.Write...)
	if p.patterns.Roots = (protect.Roots{Writable: writable, ReadOnly: p.Read, Entrances: entrances}); p.patterns.Autorun != nil {
		a := *p.patterns.Autorun // the policy that this one widens keeps its own
		a.Roots, a.Known = writable, nil
		a.AskGit()
		p.patterns.Autorun = &a
	}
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
