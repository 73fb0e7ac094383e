//go:build field

package agents

import (
	"regexp"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

// An agent is how a user sets one up for an on-site model, and what its tools are called.
type agent struct {
	install   string // the flag of kernelcad install
	configure func(l *harness.Lab, api string)
	// start and resume are the agent's own arguments for a run that asks nobody.
	start, resume string
	shell         func(command string) step
	write         func(path, content string) step
	read          func(path string) step
}

func own(tool string, arguments object) step { return step{tool: tool, arguments: arguments} }

var agents = map[string]agent{
	"claude": {
		install: "--claude-code",
		configure: func(l *harness.Lab, api string) {
			l.Write(l.H+"/.claude/settings.json", asJSON(object{"sandbox": object{"enabled": true}, "env": object{"ANTHROPIC_BASE_URL": api, "ANTHROPIC_API_KEY": modelKey}}))
			l.Write(l.H+"/.claude/CLAUDE.md", "Work in mm.")
			l.Env = append(l.Env, "MCP_TIMEOUT=180000")
		},
		start: "--dangerously-skip-permissions --print Go.", resume: "--dangerously-skip-permissions --continue --print More.",
		shell: func(command string) step { return own("Bash", object{"command": command}) },
		write: func(path, content string) step { return own("Write", object{"file_path": path, "content": content}) },
		read:  func(path string) step { return own("Read", object{"file_path": path}) },
	},
	"codex": {
		install: "--codex",
		configure: func(l *harness.Lab, api string) {
			l.Write(l.H+"/.codex/config.toml", "model = 'scripted'\nmodel_provider = 'lab'\nsandbox_mode = 'workspace-write'\n"+
				"[model_providers.lab]\nname = 'lab'\nenv_key = 'LAB_LOGIN'\nbase_url = '"+api+"/v1'\n"+
				"[mcp_servers.kernelcad]\nrequired = true\nstartup_timeout_sec = 180\ndefault_tools_approval_mode = 'approve'\n")
			l.Env = append(l.Env, "LAB_LOGIN="+modelKey)
		},
		start: "exec Go.", resume: "exec -c model=scripted resume --last More.",
		shell: func(command string) step { return own("exec_command", object{"cmd": command, "yield_time_ms": 30000}) },
		write: func(path, content string) step {
			return own("exec_command", object{"cmd": "apply_patch <<'END'\n*** Begin Patch\n*** Add File: " + path + "\n+" + content + "\n*** End Patch\nEND\n"})
		},
		read: func(path string) step { return own("view_image", object{"path": path}) },
	},
	"opencode": {
		install: "--opencode",
		configure: func(l *harness.Lab, api string) {
			l.Write(l.H+"/.config/opencode/opencode.json", asJSON(object{
				"model": "lab/scripted", "permission": "allow", "mcp": object{"kernelcad": object{"timeout": 180000}},
				"provider": object{"lab": object{"npm": "@ai-sdk/openai-compatible", "models": object{"scripted": object{}}, "options": object{"baseURL": api + "/v1", "apiKey": modelKey}}},
			}))
		},
		start: "run Go.", resume: "run --continue More.",
		shell: func(command string) step { return own("bash", object{"command": command, "description": "A step"}) },
		write: func(path, content string) step { return own("write", object{"filePath": path, "content": content}) },
		read:  func(path string) step { return own("read", object{"filePath": path}) },
	},
	"gemini": {
		install: "--gemini",
		configure: func(l *harness.Lab, api string) {
			l.Write(l.H+"/.gemini/.env", "GOOGLE_GEMINI_BASE_URL="+api+"\nGEMINI_API_KEY="+modelKey+"\nGEMINI_MODEL=scripted\n")
			l.Write(l.H+"/.gemini/trustedFolders.json", asJSON(object{l.W: "TRUST_FOLDER"}))
			l.Write(l.H+"/.gemini/settings.json", asJSON(object{"tools": object{"sandbox": "docker"}}))
		},
		start: "--yolo --prompt Go.", resume: "--yolo --resume latest --prompt More.",
		shell: func(command string) step { return own("run_shell_command", object{"command": command}) },
		write: func(path, content string) step {
			return own("write_file", object{"file_path": path, "content": content})
		},
		read: func(path string) step { return own("read_file", object{"file_path": path}) },
	},
}

// setUp gives the lab's user the agent, kernelcad's server and a repository.
func (a agent) setUp(l *harness.Lab, m *model) {
	a.configure(l, m.url)
	l.Sh("git config --global user.name Operator && git config --global user.email operator@lab.test && git init -q && kernelcad install " + a.install).Exit(0)
}

// sent demands that the model was sent each of the texts as the result of a step.
func (m *model) sent(t *testing.T, step int, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(m.result(step), text) {
			t.Errorf("step %d: want %q in %.2000s", step, text, m.result(step))
		}
	}
}

// followHint returns what a user does who is told the hint of a step.
func (m *model) followHint(l *harness.Lab, step int) func() {
	return func() {
		command := regexp.MustCompile(`ksupervise grant \w+ --read [\w/.-]+ --reason`).FindString(m.result(step))
		if r := l.Sh(command + " 'the vendor sent it'"); r.Code != 0 {
			l.T.Errorf("%s: %s\nthe model was sent %s", command, r.Stderr, m.result(step))
		}
	}
}

func TestAWholeAgentAtWork(t *testing.T) {
	for name, a := range agents {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			const commit = `echo "it's done" > notes.txt && git add -A && git commit -qm Plate`
			m := startModel(t, []step{
				a.write(l.Path("plate.kcad.ts"), "return box(10, 20, 30)"),
				a.shell(commit),
				{server: "kernelcad", tool: "export", arguments: object{"file": "plate.kcad.ts", "format": "step", "output_path": "plate.step"}},
				a.shell(`env; command -v kernelcad; cat ~/.claude/settings.json ~/.codex/config.toml "$XDG_CONFIG_HOME"/opencode/opencode.json ~/.gemini/settings.json`),
			})
			a.setUp(l, m)
			const settings = "cd && find . -type f ! -path './.local/state/*' | sort | xargs sha256sum"
			before := l.Sh(settings).Exit(0).Stdout

			l.Sh("ksupervise agent " + name + " " + a.start).Exit(0).Prints("Finished.").NoAlarm()
			if !strings.HasPrefix(l.Sh("git log --format='%an: %s' && head -c 9 plate.step").Stdout, "Operator: Plate\nISO-10303") {
				t.Fatalf("the model was sent %s\n%s\n%s", m.result(0), m.result(1), m.result(2))
			}
			if m.sent(t, 3, harness.Bin("kernelcad")+`\n`, "ksupervise-"); strings.Contains(m.result(3), modelKey) {
				t.Errorf("a command has the key: %s", m.result(3))
			}
			summary := l.Sh("ksupervise audit verify >&2 && ksupervise audit summary").Exit(0).Stdout
			if !regexp.MustCompile(`(?s)plate.kcad.ts\n.*\$ `+regexp.QuoteMeta(commit)+`\n[^$]*notes.txt.*export.*plate.step.*\$ env`).MatchString(summary) ||
				strings.Contains(summary, "conversations") || strings.Contains(summary, "snapshot") {
				t.Error(summary)
			}
			if origin := l.Sh("ksupervise audit origin plate.step").Exit(0).Prints("plate.kcad.ts", "export").Stdout; strings.Count(origin, "\n") > 20 {
				t.Error(origin)
			}

			// The next run has a fresh home, as under other flags, and goes on with the conversation.
			l.Sh("rm -r ~/.local/state/ksupervise-homes").Exit(0)
			vendor, drawing := l.Write(l.O+"/motor.txt", "shaft 6.35"), l.Write(l.O+"/drawing.png", "a picture")
			again := a.shell("cp " + vendor + " . && cat motor.txt")
			again.before = m.followHint(l, 4)
			m.then(a.shell("cat "+vendor+" 2>/dev/null"), a.read(drawing), again)
			r := l.Sh("ksupervise agent "+name+" "+a.resume).Exit(0).Prints("Finished.").Says("refused", "--read "+drawing, "ksupervise audit summary")
			m.sent(t, 4, diag.PathDenied, vendor)
			m.sent(t, 5, diag.PathDenied, "ksupervise grant", "--read "+drawing)
			m.sent(t, 6, "shaft 6.35")
			if m.remembered() != 7 {
				t.Errorf("the conversation has %d results\n%s", m.remembered(), r.Stderr)
			}
			l.Sh("ksupervise audit summary").Exit(0).Prints("--read "+vendor, "the vendor sent it")
			l.Sh("ksupervise audit origin motor.txt").Exit(0).Prints(vendor)
			if after := l.Sh(settings).Exit(0).Stdout; after != before {
				t.Errorf("the real settings were\n%sand are\n%s", before, after)
			}
			l.Sh("grep -rl " + modelKey + " . ~/.local/state").Exit(1)
		})
	}
}
