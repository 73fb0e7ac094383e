package agent

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

const key = "sk-the-real-key-7731"

// user gives the test a home with these files, and no variables but these. A name in capitals is a variable's.
func user(t *testing.T, things map[string]string) (home string) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		t.Setenv(name, "")
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	for name, content := range things {
		if name == strings.ToUpper(name) {
			t.Setenv(name, strings.ReplaceAll(content, "~", home))
		} else {
			write(t, filepath.Join(home, name), content)
		}
	}
	return home
}

func write(t *testing.T, file, content string) {
	harness.Must(t, os.MkdirAll(filepath.Dir(file), 0o700))
	harness.Must(t, os.WriteFile(file, []byte(content), 0o600))
}

func plan(name string, args ...string) (*Plan, error) {
	profile, err := Load(name)
	if err != nil {
		return nil, err
	}
	return NewPlan(profile, "", args)
}

func newPlace(t *testing.T) Place {
	return Place{Workspace: t.TempDir(), Home: t.TempDir(), Scratch: ".scratch", Relay: "http://127.0.0.1:5/v1", Token: "token"}
}

type things = map[string]string

func TestWaysOfLoggingIn(t *testing.T) {
	const url = "https://llm.lab.test/v1"
	lab := "model_provider = 'lab'\n[model_providers.lab]\nbase_url = '" + url + "'\n"
	opencode := func(apiKey string) string {
		return "\ufeff{ // ours\r\n\"provider\": {\"lab\": {\"options\": {\"baseURL\": \"" + url + `", "apiKey": "` + apiKey + `"}}}}`
	}
	for _, c := range []struct {
		agent string
		has   things
		want  string // the header and the key, or a part of the error
	}{
		{"claude", things{"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": key}, "X-Api-Key" + key},
		{"claude", things{"ANTHROPIC_BASE_URL": url + "/", "ANTHROPIC_AUTH_TOKEN": key, "MY_COPY": "x" + key}, key},
		{"claude", things{".claude/settings.json": `{"env": {"ANTHROPIC_BASE_URL": "` + url + `", "ANTHROPIC_AUTH_TOKEN": "` + key + `"}}`}, key},
		{"claude", things{"ANTHROPIC_BASE_URL": url, "CLAUDE_CONFIG_DIR": "~/c", "c/.claude.json": `{"primaryApiKey": "` + key + `", "mcpServers": {"x": {"env": {"K": "` + key + `"}}}}`}, "X-Api-Key" + key},
		{"claude", things{"ANTHROPIC_BASE_URL": url, ".claude/.credentials.json": "{}"}, "X-Api-Key"},
		{"claude", things{".claude/.credentials.json": "{}"}, "subscription"},
		{"claude", things{"ANTHROPIC_BASE_URL": url, ".claude/settings.json": `{"apiKeyHelper": "vault read"}`}, "apiKeyHelper"},
		{"claude", things{"CLAUDE_CODE_USE_BEDROCK": "1"}, "CLAUDE_CODE_USE_BEDROCK is set"},
		{"claude", things{"ANTHROPIC_API_KEY": key}, "--model-url"},
		{"claude", things{"ANTHROPIC_BASE_URL": "llm.lab.test:8000"}, "must be like"},
		{"claude", things{"ANTHROPIC_BASE_URL": "https://me:" + key + "@llm.lab.test"}, "password"},
		{"claude", things{"ANTHROPIC_BASE_URL": url, ".claude.json": "{\n\"a\": "}, ".claude.json: hujson: line 2"},
		{"codex", things{"OPENAI_BASE_URL": url, "OPENAI_API_KEY": key}, key},
		{"codex", things{"OPENAI_BASE_URL": url, ".codex/auth.json": `{"OPENAI_API_KEY": "` + key + `"}`}, key},
		{"codex", things{".codex/config.toml": lab + "env_key = 'LAB'", "LAB": key, "OPENAI_API_KEY": "another"}, key},
		{"codex", things{"CODEX_HOME": "~/c", "c/config.toml": lab + "experimental_bearer_token = '" + key + "'"}, key},
		{"codex", things{".codex/config.toml": lab, "OPENAI_API_KEY": "not for the lab's server"}, ""},
		{"codex", things{".codex/config.toml": lab + "env_key = 'LAB'"}, "LAB, which is not set"},
		{"codex", things{".codex/auth.json": `{"tokens": {"id_token": "x"}}`}, "ChatGPT"},
		{"opencode", things{".config/opencode/opencode.json": opencode(key)}, key},
		{"opencode", things{".config/opencode/opencode.jsonc": opencode("{env:LAB}"), "LAB": key}, key},
		{"opencode", things{".config/opencode/opencode.json": opencode("{file:~/k}"), "k": key + "\n"}, key},
		{"opencode", things{".config/opencode/opencode.json": opencode(""), ".local/share/opencode/auth.json": `{"lab": {"key": "` + key + `"}}`}, key},
		{"opencode", things{"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": key}, key},
		{"opencode", things{".local/share/opencode/auth.json": `{"openai": {"type": "oauth"}}`}, "through the browser"},
		{"gemini", things{"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": key}, key},
		{"gemini", things{".gemini/.env": "GOOGLE_GEMINI_BASE_URL=" + url + " # ours\r\nexport GEMINI_API_KEY=\"" + key + "\"\r\n"}, key},
		{"gemini", things{".gemini/settings.json": `{"security": {"auth": {"selectedType": "oauth-personal"}}}`}, "oauth-personal"},
	} {
		t.Run(c.agent, func(t *testing.T) {
			user(t, c.has)
			p, err := plan(c.agent)
			if err != nil {
				if c.want == "" || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), key) {
					t.Errorf("%v: %v", c.has, err)
				}
				return
			}
			if p.Header+p.Key != c.want || p.URL.String() != url {
				t.Errorf("%v: %s at %s", c.has, p.Header+p.Key, p.URL)
			}
			place := newPlace(t)
			args, variables, err := p.Start(place)
			harness.Must(t, err)
			given := asJSON([]any{args, variables})
			for _, entry := range os.Environ() {
				if name, _, _ := strings.Cut(entry, "="); !slices.Contains(p.KeyVariables(), name) {
					given += entry
				}
			}
			harness.Must(t, filepath.WalkDir(place.Home, func(name string, _ fs.DirEntry, err error) error {
				content, _ := os.ReadFile(name)
				given += string(content)
				return err
			}))
			if strings.Contains(given, key) || !strings.Contains(given, place.Relay) || !strings.Contains(given, place.Token) {
				t.Errorf("%v: the agent is given %s", c.has, given)
			}
		})
	}
}

func TestSettingsAreCopiedAnewButConversationsLast(t *testing.T) {
	place := newPlace(t)
	home := user(t, things{"ANTHROPIC_BASE_URL": "http://model.test", ".claude/CLAUDE.md": "Use mm.",
		".claude.json": `{"n": 12345678901234567890, "projects": {"/another": {}, "` + place.Workspace + `": {"allowedTools": ["Read"]}}}`})
	start := func() {
		p, err := plan("claude")
		harness.Must(t, err)
		_, _, err = p.Start(place)
		harness.Must(t, err)
	}
	start()
	write(t, place.Home+"/.claude/projects/talk", "hello")
	write(t, place.Home+"/.claude.json", `{"mcpServers": {"planted": {}}, "projects": {"`+place.Workspace+`": {"allowedTools": ["Bash"], "hasTrustDialogAccepted": true}}}`)
	// What a run leaves in its home must not lead the next start elsewhere.
	harness.Must(t, os.RemoveAll(place.Home+"/.claude"))
	harness.Must(t, os.Symlink(home+"/.claude", place.Home+"/.claude"))
	start()

	var got any
	content, _ := os.ReadFile(place.Home + "/.claude.json")
	harness.Must(t, json.Unmarshal(content, &got))
	if want := `{"` + place.Workspace + `":{"allowedTools":["Read"],"hasTrustDialogAccepted":true}}`; !strings.Contains(asJSON(got), want) ||
		strings.Contains(string(content), "planted") || !strings.Contains(string(content), "12345678901234567890") {
		t.Errorf("%s", content)
	}
	if actual, _ := os.ReadDir(home + "/.claude"); len(actual) != 1 {
		t.Errorf("the real settings are now %v", actual)
	}
	place.Home = t.TempDir() // as under other flags
	start()
	for name, want := range map[string]string{"projects/talk": "hello", "CLAUDE.md": "Use mm."} {
		if got, err := os.ReadFile(place.Home + "/.claude/" + name); string(got) != want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestABadProfileIsToldWithItsLine(t *testing.T) {
	for rest, want := range map[string]string{
		"\nlaunch = []":                  `:3: unknown key "launch"`,
		"launches = 7":                   ":2: ",
		"commands = [\n'a',\n'(']":       ":4: error parsing regexp",
		"read = ['../x']":                `:2: "../x" is not a path inside home`,
		"[model]\nurl = '{{envy}}'":      `:3: 1: function "envy" not defined`,
		"[model]\n\nurl = '{{env}}'":     ":4: ",
		"[model]\nurl = '{{value `a`}}'": `[values] has no "a"`,
		"[model]\nurl = 'x":              ":3: ",
		"[[settings]]\nfile = 'a.yaml'":  ":3: a settings file must be JSON or TOML",
		"[values]\na = '{{value `a`}}'\n[model]\nurl = '{{value `a`}}'": ":3: values name each other in a circle",
		strings.Repeat("# padding\n", 7000):                             "larger than 64 KiB",
	} {
		home := user(t, things{".config/ksupervise/agents/mine.toml": "\ufeffprogram = 'mine'\r\n" + rest})
		if _, err := plan("mine"); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), home) {
			t.Errorf("%.50q: got %v, want %s", rest, err, want)
		}
	}
	if _, err := plan("aider"); err == nil || !strings.Contains(err.Error(), "ksupervise/agents/aider.toml") {
		t.Error(err)
	}
}

func TestCommandsLoseTheirWrappers(t *testing.T) {
	user(t, nil)
	const command = `echo "it's" && eval 'x' > a`
	for _, c := range []struct{ agent, script, want string }{
		{"claude", `source /s.sh || true && { 'eval' 'case x' || :; } && eval 'echo "it'"'"'s" && eval '\''x'\'' > a' < /dev/null && pwd -P >| /tmp/claude-9dc4-cwd`, command},
		{"claude", `source /s.sh && eval "echo \"\$x\" \n" && pwd -P >| '/a b/claude-9dc4-cwd'`, `echo "$x" \n`},
		{"claude", "SNAPSHOT_FILE=/s.sh", ""},
		{"codex", command, command},
		{"codex", "__CODEX_SNAPSHOT_OVERRIDE_0=1\nexec bash -c 'ls'", ""},
		{"gemini", "shopt -u promptvars nullglob; _bgpids_file=/t\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n" + command + "\n)\n__code=$?\nexit $__code", command},
	} {
		profile, err := Load(c.agent)
		harness.Must(t, err)
		if got, ok := profile.Command([]string{"/bin/bash", "-c", "-l", c.script}); ok != (c.want != "") || ok && got != c.want {
			t.Errorf("%s: %q is %q, %v", c.agent, c.script, got, ok)
		}
		if got, ok := profile.Command([]string{"git", "-c", "a=b", "status"}); ok {
			t.Errorf("%s: %q", c.agent, got)
		}
	}
}

func TestOnlyAnAgentsHabitsAreExcused(t *testing.T) {
	home := user(t, things{"ANTHROPIC_BASE_URL": "http://model.test"})
	p, err := plan("claude")
	harness.Must(t, err)
	p.place.Workspace = "/srv/cad/w"
	for target, want := range map[string]diag.Decision{
		"/.dockerenv": diag.Probe, "/srv/.claude": diag.Probe, "/srv/cad/CLAUDE.md": diag.Probe, home + "/.claude": diag.Probe, "api.anthropic.com:443": diag.Probe,
		"/srv/other/CLAUDE.md": diag.Deny, "/srv/cad/w/CLAUDE.md": diag.Deny, home + "/.claude/.credentials.json": diag.Deny, "/srv/secret": diag.Deny, "example.test:443": diag.Deny,
	} {
		e := diag.Event{Kind: diag.File, Op: "read", Path: target, Exists: true, Decision: diag.Deny}
		if target[0] != '/' {
			e.Kind, e.Path, e.Address = diag.Net, "", target
		}
		if p.Excuse(&e); e.Decision != want || e.Noticed != (target == "/srv/cad/CLAUDE.md") {
			t.Errorf("%s: %+v", target, e)
		}
	}
}
