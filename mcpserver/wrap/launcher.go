package wrap

import (
	"path/filepath"
	"slices"
	"strings"

	"ksupervise/diag"
)

// CheckLauncher refuses a command that downloads the server as it starts, such
// as `npx -y`. Without a network those retry for longer than a client waits.
func CheckLauncher(argv []string) *diag.Diagnostic {
	if len(argv) == 0 {
		return nil
	}
	launcher, args := filepath.Base(argv[0]), argv[1:]
	if len(args) > 0 && slices.Contains([]string{"npm exec", "npm x", "pnpm dlx", "yarn dlx", "pipx run"}, launcher+" "+args[0]) {
		launcher, args = launcher+" "+args[0], args[1:]
	}
	// Later flags are the server's.
	if end := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); end >= 0 {
		args = args[:end]
	}
	install := "npm install --global PACKAGE"
	switch launcher {
	case "npx", "npm exec", "npm x":
		if !slices.Contains(args, "-y") && !slices.Contains(args, "--yes") {
			return nil
		}
		launcher += " -y"
	case "pnpm dlx", "yarn dlx":
	case "uvx":
		install = "uv tool install PACKAGE"
	case "pipx run":
		install = "pipx install PACKAGE"
	default:
		return nil
	}
	if slices.Contains(args, "--offline") {
		return nil
	}
	return diag.New(diag.CommandRefused, "`"+launcher+"` downloads the server when it starts, and the sandbox has no network.",
		"Install the server first, outside the sandbox (`"+install+"`), and give the installed program as the command.")
}
