package session

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"ksupervise/decide"
	"ksupervise/decide/policy"
	"ksupervise/internal/audit/mask"
)

// desktopVariables lead programs to services that would be refused.
var desktopVariables = []string{"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "SESSION_MANAGER", "PULSE_SERVER", "SSH_AUTH_SOCK"}

// secretVariables returns the names of the caller's variables that the log would mask, except those to keep.
func secretVariables(keep []string) (names []string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); mask.Text(entry) != entry && !slices.Contains(keep, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// environment returns the caller's variables as the command gets them.
func environment(p *policy.Policy, s *scratch, keepHome bool) []string {
	loopback := ""
	if p.AllowLoopback {
		loopback = "1"
	}
	set := map[string]string{
		policy.EnvSandbox: "1", policy.EnvWorkspace: p.Workspace, policy.EnvReadPaths: strings.Join(p.Read, ":"), policy.EnvAllowLoopback: loopback,
		"KERNELCAD_TELEMETRY": "0", "DO_NOT_TRACK": "1", "KERNELCAD_PARTS_BASE_URL": "off", "npm_config_update_notifier": "false",
		"PLAYWRIGHT_BROWSERS_PATH": p.BrowserCache(), "NO_PROXY": p.DirectHosts(), "no_proxy": p.DirectHosts(),
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		set[name], set[strings.ToLower(name)] = decide.DeadProxy, decide.DeadProxy
	}
	for name, dir := range scratchVariables {
		set[name] = path.Join(p.Workspace, scratchName, dir)
	}
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		set[name] = cmp.Or(s.alias, path.Join(p.Workspace, s.temp))
	}
	if old := os.Getenv("OLDPWD"); old != "" && !p.Readable(old) {
		set["OLDPWD"] = "" // or bash would be refused a look at it whenever it starts
	}
	if keepHome {
		delete(set, "HOME")
	}
	if os.Getenv("PYENV_ROOT") == "" && slices.Contains(p.Implicit, p.Home+"/.pyenv") {
		set["PYENV_ROOT"] = p.Home + "/.pyenv"
	}
	if !slices.ContainsFunc(p.AllowConnect, func(e string) bool { return strings.HasPrefix(e, "unix:") }) {
		for _, name := range desktopVariables {
			set[name] = ""
		}
		// MPI's survey of the hardware would try every display, whatever DISPLAY says.
		set["HWLOC_COMPONENTS"] = cmp.Or(os.Getenv("HWLOC_COMPONENTS"), "-gl")
	}
	for _, name := range p.Dropped {
		if _, replaced := set[name]; !replaced {
			set[name] = ""
		}
	}
	return setVariables(os.Environ(), set)
}

// setVariables returns env with these values; an empty one removes the variable.
func setVariables(env []string, set map[string]string) []string {
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := set[name]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if set[name] != "" {
			env = append(env, name+"="+set[name])
		}
	}
	return env
}
