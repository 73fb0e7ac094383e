//go:build field

// Package agents runs real agent clients against a scripted model API, and checks what the model is sent.
// The harness puts them in a network namespace that has only loopback.
package agents

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

// programs returns a directory with the four agents' commands, as an installation by npm has them. The packages'
// install scripts are not run. For Claude Code and opencode those would only put the native program in place.
var programs = sync.OnceValues(func() (string, error) {
	dir, err := harness.NodePackages("tests/field/agents")
	if err != nil {
		return "", err
	}
	const script = `cd "$0" && mkdir bin && cd bin && ln -s ../node_modules/.bin/codex ../node_modules/.bin/gemini ../node_modules/@anthropic-ai/claude-code-linux-*64/claude . &&
		ln -s "$(ls ../node_modules/opencode-linux-*/bin/opencode | head -n 1)" .`
	if output, err := exec.Command("sh", "-c", script, dir).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return dir + "/bin", nil
})

// newLab returns a lab that has the agents on its PATH.
func newLab(t *testing.T) *harness.Lab {
	t.Parallel()
	dir, err := programs()
	harness.Must(t, err)
	l := harness.NewLab(t)
	l.Env = append(l.Env, "PATH="+harness.Bin("")+":"+dir+":/usr/local/bin:/usr/bin:/bin", "SHELL=/bin/bash", "TERM=xterm-256color")
	return l
}

// Each function runs a client to its end. Servers are command lines, by name.
var clients = map[string]func(l *harness.Lab, api string, servers map[string][]string) harness.Result{
	"Claude Code": func(l *harness.Lab, api string, servers map[string][]string) harness.Result {
		config, allowed := object{}, []string{}
		for name, argv := range servers {
			config[name], allowed = object{"command": argv[0], "args": argv[1:]}, append(allowed, "mcp__"+name)
		}
		return l.Run("ANTHROPIC_BASE_URL="+api, "ANTHROPIC_API_KEY="+modelKey, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "MCP_TIMEOUT=180000",
			"claude", "--print", "Go.",
			"--add-dir", filepath.Dir(l.W), // or the file server, told of the client's roots, would itself keep to the workspace
			"--mcp-config", asJSON(object{"mcpServers": config}), "--allowedTools", strings.Join(allowed, ","))
	},
	"Codex": func(l *harness.Lab, api string, servers map[string][]string) harness.Result {
		config := fmt.Sprintf("model = 'scripted'\nmodel_provider = 'test'\n[model_providers.test]\nname = 'test'\nenv_key = 'LAB_KEY'\nbase_url = '%s/v1'\n", api)
		for name, argv := range servers {
			config += fmt.Sprintf("[mcp_servers.%s]\ncommand = %q\nargs = %s\nrequired = true\n", name, argv[0], asJSON(argv[1:])) +
				"startup_timeout_sec = 180\ntool_timeout_sec = 180\ndefault_tools_approval_mode = 'approve'\n"
		}
		l.Write(l.H+"/.codex/config.toml", config)
		return l.Run("LAB_KEY="+modelKey, "codex", "exec", "--skip-git-repo-check", "Go.")
	},
}

func TestWhatTheModelIsSent(t *testing.T) {
	for name, run := range clients {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			secret, notes := l.Write(l.O+"/secret", "key-7731"), l.Write("notes", "plate-12")
			m := startModel(t, []step{
				{server: "files", tool: "read_text_file", arguments: object{"path": notes}},
				{server: "files", tool: "read_text_file", arguments: object{"path": secret}},
				// This succeeds even if a file cannot be read, and its outputSchema allows no other members.
				{server: "files", tool: "read_multiple_files", arguments: object{"paths": []string{notes, filepath.Dir(l.W)}}},
				{server: "cad", tool: "render_preview", arguments: object{"code": "return box(10, 20, 30)", "views": []string{"iso"}, "width": 128, "height": 128}},
			})
			run(l, m.url, map[string][]string{
				"files": {"ksupervise", "mcp", "--workspace", l.W, "--", harness.Node(t, "node_modules/.bin/mcp-server-filesystem"), filepath.Dir(l.W), l.W},
				"cad":   {"ksupervise", "kernelcad", "mcp", "--workspace", l.W},
			}).Exit(0).Prints("Finished.")

			pictures := strings.Fields(l.Sh("find . -name '*.png'").Exit(0).Stdout)
			if len(pictures) != 1 {
				t.Fatalf("pictures: %q; the model was sent %s", pictures, m.result(3))
			}
			for i, wanted := range [][]string{
				{"plate-12"},
				{diag.PathDenied, "--read " + l.O},
				{"plate-12", "ksupervise_note", "may be incomplete", diag.PathDenied},
				{base64.StdEncoding.EncodeToString([]byte(l.Read(pictures[0]))), filepath.Base(pictures[0])},
			} {
				sent := m.result(i)
				for _, text := range wanted {
					if !strings.Contains(sent, text) {
						t.Errorf("step %d: want %.80q in %.2000s", i, text, sent)
					}
				}
				if strings.Contains(sent, "key-7731") || i == 0 && strings.Contains(sent, "SANDBOX") {
					t.Errorf("step %d: %s", i, sent)
				}
			}
		})
	}
}
