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
)

// desktopVariables lead programs to services that would be refused.
var desktopVariables = []string{"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "SESSION_MANAGER", "PULSE_SERVER"}

// proxyVariables lead to the dead proxy, in either letter case.
var proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}

// environment returns the caller's variables as the command gets them.
func environment(p *policy.Policy, s *scratch, keepHome bool) []string {
	loopback := ""
	if p.AllowLoopback {
		loopback = "1"
	}
	set := map[string]string{
		policy.EnvSandbox: "1", policy.EnvWorkspace: p.Workspace, policy.EnvReadPaths: strings.Join(p.Read, ":"), policy.EnvAllowLoopback: loopback,
		"KERNELCAD_TELEMETRY": "0", "DO_NOT_TRACK": "1", "KERNELCAD_PARTS_BASE_URL": "off", "npm_config_update_notifier": "false",
		"KERNELCAD_CACHE_DIR": path.Join(p.Workspace, scratchName, "cache"), "KERNELCAD_CONFIG_HOME": path.Join(p.Workspace, scratchName, "config"),
		"NO_PROXY": p.DirectHosts(), "no_proxy": p.DirectHosts(),
	}
	for _, name := range proxyVariables {
		set[name], set[strings.ToLower(name)] = decide.DeadProxy, decide.DeadProxy
	}
	maps.Copy(set, p.HomeVariables())
	if keepHome {
		delete(set, "HOME")
	}
	if own := os.Getenv("GIT_CONFIG_GLOBAL"); own == "" && keepHome || own != "" && !p.Readable(own) {
		set["GIT_CONFIG_GLOBAL"] = p.ScratchHome + "/.gitconfig"
	}
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		set[name] = cmp.Or(s.alias, path.Join(p.Workspace, s.temp))
	}
	if old := os.Getenv("OLDPWD"); old != "" && !p.Readable(old) {
		set["OLDPWD"] = "" // or bash would be refused a look at it whenever it starts
	}
	if !slices.ContainsFunc(p.AllowConnect, func(e string) bool { return strings.HasPrefix(e, "unix:") }) {
		for _, name := range desktopVariables {
			set[name] = ""
		}
		if os.Getenv("SSH_AUTH_SOCK") != "" {
			set["SSH_AUTH_SOCK"] = policy.AbsentAgent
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

// droppedNote names the variables that are withheld, unless the user asked for that. It is empty if there is nothing to say.
func droppedNote(p *policy.Policy) string {
	names := slices.DeleteFunc(slices.Clone(p.Dropped), func(name string) bool { return slices.Contains(proxyVariables, strings.ToUpper(name)) })
	if !p.TellDropped || len(names) == 0 {
		return ""
	}
	return "these variables look like secrets, and are not passed on: " + strings.Join(names, ", ") + ". --keep-env NAME passes one on."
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
