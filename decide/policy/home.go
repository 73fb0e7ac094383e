package policy

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/decide/internal/discover"
	"ksupervise/decide/internal/gitsettings"
	"ksupervise/decide/internal/hint"
	"ksupervise/decide/internal/home"
	"ksupervise/decide/internal/resolve"
	"ksupervise/decide/internal/setting"
	"ksupervise/internal/files"
)

// Programs run what they find in their home, so a run must not share one with a run that can reach
// more. Each policy therefore has its own, beside the state directory, where no root may lie.

// chooseScratchHome names the home of the policy with those settings, and the links in it to the roots.
func (p *Policy) chooseScratchHome(s Settings, requests []request) {
	homes := resolve.Locate(path.Dir(p.stateDir) + "/ksupervise-homes").Path
	if p.homeIsTemporary = p.stateDir == "" || unix.Access(hint.NearestExisting(homes), unix.W_OK) != nil; p.homeIsTemporary {
		p.ScratchHome = resolve.Locate(os.TempDir()).Path + "/ksupervise-home-" + rand.Text()[:16]
	} else {
		p.ScratchHome = homes + "/" + p.fingerprint(s)
	}
	p.homes, p.homeLinks = home.NewMap(p.ScratchHome, p.Home), map[string]string{}
	for _, r := range requests {
		p.addHomeLinks(r)
	}
}

// fingerprint is the same for settings that let a command reach the same, in whatever order they are given.
func (p *Policy) fingerprint(s Settings) string {
	s.Workspace, s.Read, s.Write = p.Workspace, p.Read, p.Write
	hash := sha256.New()
	for _, d := range declarations {
		values, off := s.field(d.Name).Texts(), slices.Contains(s.turnedOff, d.Name)
		if d.Site == setting.Ceiling { // among patterns, the order matters
			values = slices.Compact(slices.Sorted(slices.Values(values)))
		}
		if !d.Incidental && (len(values) > 0 || off) {
			fmt.Fprintf(hash, "%s %q\n", d.Name, values)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:10])
}

// addHomeLinks links a root under the name that it was given and under its real one: ~/.gitconfig may itself be a link.
func (p *Policy) addHomeLinks(r request) {
	given, _ := filepath.Abs(files.ExpandHome(r.given, p.Home))
	if named := filepath.Clean(userHome()); files.Under(given, named) {
		given = p.Home + strings.TrimPrefix(given, named)
	}
	for _, name := range append(p.homes.InScratch(given), p.homes.InScratch(r.Path)...) {
		p.homeLinks[name] = r.Path
	}
}

// Homes pairs the directories of the scratch home with the user's real ones.
func (p *Policy) Homes() home.Map { return p.homes }

// A ScratchHome says what the command's home must hold when it starts. All names are relative to Policy.ScratchHome.
type ScratchHome struct {
	// Temporary says that there is no place to keep it, so it lasts for one run.
	Temporary   bool
	Directories []string
	// Links make the roots in the real home appear in it.
	Links map[string]string
	// Files have those settings of the user's that hold no credential. The command may change them.
	Files map[string][]byte
	// Warnings say what it must do without.
	Warnings []string
}

const runtimeDirectory = ".run"

// PlanHome returns that. It may ask git.
func (p *Policy) PlanHome() ScratchHome {
	h := ScratchHome{Temporary: p.homeIsTemporary, Directories: append(slices.Collect(maps.Values(home.Directories)), runtimeDirectory), Links: map[string]string{}}
	for name, root := range p.homeLinks {
		if name, inside := strings.CutPrefix(name, p.ScratchHome+"/"); inside {
			h.Links[name] = root
		}
	}
	var err error
	if h.Files, err = gitsettings.Harmless(p.Home, p.Workspace, p.written()); err != nil {
		h.Warnings = []string{"git goes without your name and settings: " + err.Error()}
	}
	return h
}

// HomeVariables returns the variables that lead programs to the scratch home, and to what they can read of the real one.
func (p *Policy) HomeVariables() map[string]string {
	set := map[string]string{"HOME": p.ScratchHome, "XDG_RUNTIME_DIR": p.ScratchHome + "/" + runtimeDirectory, "PLAYWRIGHT_BROWSERS_PATH": discover.BrowserCache(p.Home)}
	for variable, dir := range home.Directories {
		set[variable] = p.ScratchHome + "/" + dir
	}
	for _, place := range discover.Places(p.Home) {
		if l := resolve.Locate(place.Dir + place.Part); l.Exists() && p.roots.KindOf(l.Path) != 0 {
			set[place.Variable] = place.Dir
		}
	}
	return set
}

// AbsentAgent is where SSH_AUTH_SOCK points in place of the user's agent. Nothing is there, but the attempt shows who wants the agent.
const AbsentAgent = "/run/ksupervise-withholds-ssh-agent"
