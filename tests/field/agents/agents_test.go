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
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

// install puts a client's program where the lab's user can run it.
func install(l *harness.Lab, pattern string) string {
	l.T.Helper()
	found, _ := filepath.Glob(harness.Repo("tests/field/agents/node_modules/" + pattern))
	if len(found) == 0 {
		l.T.Fatalf("no %s: run scripts/setup field", pattern)
	}
	program := filepath.Join(l.H, filepath.Base(found[0]))
	if output, err := exec.Command("sh", "-c", `ln "$0" "$1" || cp "$0" "$1"`, found[0], program).CombinedOutput(); err != nil {
		l.T.Fatalf("%v: %s", err, output)
	}
	return program
}

// Each function runs a client to its end. Servers are command lines, by name.
var clients = map[string]func(l *harness.Lab, api string, servers map[string][]string) harness.Result{
	"Claude Code": func(l *harness.Lab, api string, servers map[string][]string) harness.Result {
		config, allowed := object{}, []string{}
		for name, argv := range servers {
			config[name], allowed = object{"command": argv[0], "args": argv[1:]}, append(allowed, "mcp__"+name)
		}
		return l.Run("ANTHROPIC_BASE_URL="+api, "ANTHROPIC_API_KEY=scripted", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "MCP_TIMEOUT=180000",
			install(l, "@anthropic-ai/claude-code-linux-*/claude"), "--print", "Go.",
			"--add-dir", filepath.Dir(l.W), // or the file server, told of the client's roots, would itself keep to the workspace
			"--mcp-config", asJSON(object{"mcpServers": config}), "--allowedTools", strings.Join(allowed, ","))
	},
	"Codex": func(l *harness.Lab, api string, servers map[string][]string) harness.Result {
		config := fmt.Sprintf("model = 'scripted'\nmodel_provider = 'test'\n[model_providers.test]\nname = 'test'\nbase_url = '%s/v1'\n", api)
		for name, argv := range servers {
			config += fmt.Sprintf("[mcp_servers.%s]\ncommand = %q\nargs = %s\nrequired = true\n", name, argv[0], asJSON(argv[1:])) +
				"startup_timeout_sec = 180\ntool_timeout_sec = 180\ndefault_tools_approval_mode = 'approve'\n"
		}
		l.Write(l.H+"/.codex/config.toml", config)
		return l.Run(install(l, "@openai/codex-linux-*/vendor/*/bin/codex"), "exec", "--skip-git-repo-check", "Go.")
	},
}

func TestWhatTheModelIsSent(t *testing.T) {
	for name, run := range clients {
		t.Run(name, func(t *testing.T) {
			l := harness.NewLab(t)
			secret, notes := l.Write(l.O+"/secret", "key-7731"), l.Write("notes", "plate-12")
			m := startModel(t, []step{
				{"files", "read_text_file", object{"path": notes}},
				{"files", "read_text_file", object{"path": secret}},
				// This succeeds even if a file cannot be read, and its outputSchema allows no other members.
				{"files", "read_multiple_files", object{"paths": []string{notes, filepath.Dir(l.W)}}},
				{"cad", "render_preview", object{"code": "return box(10, 20, 30)", "views": []string{"iso"}, "width": 128, "height": 128}},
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
