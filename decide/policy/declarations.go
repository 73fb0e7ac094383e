package policy

import (
	"errors"
	"strings"

	"ksupervise/decide"
	"ksupervise/decide/internal/setting"
	"ksupervise/internal/pathpattern"
)

// The variables that carry settings, into a run and on to its children.
const (
	EnvSandbox       = "KERNELCAD_SANDBOX"
	EnvWorkspace     = "KERNELCAD_WORKSPACE"
	EnvReadPaths     = "KERNELCAD_SANDBOX_READ_PATHS"
	EnvAllowLoopback = "KERNELCAD_SANDBOX_ALLOW_LOOPBACK"
)

// Settings are what a user asks for, by flags, variables or a policy file, whose keys are the flags' names.
// A zero field is unset. Settings that were read from one of those sources also remember which switches it turned off.
type Settings struct {
	Workspace          string   `toml:"workspace,omitempty"`
	Read               []string `toml:"read,omitempty"`
	Write              []string `toml:"write,omitempty"`
	AllowLoopback      bool     `toml:"allow-loopback,omitempty"`
	AllowConnect       []string `toml:"allow-connect,omitempty"`
	ListenLoopbackOnly bool     `toml:"listen-loopback-only,omitempty"`
	BindLoopback       bool     `toml:"bind-loopback,omitempty"`
	AllowListen        []string `toml:"allow-listen,omitempty"`
	BestEffort         bool     `toml:"best-effort,omitempty"`
	Watch              string   `toml:"watch,omitempty"`
	LandlockABI        *int     `toml:"landlock-abi,omitempty"`
	Audit              string   `toml:"audit,omitempty"`
	AuditKey           string   `toml:"audit-key,omitempty"`
	AuditSyslog        string   `toml:"audit-syslog,omitempty"`
	Collector          string   `toml:"collector,omitempty"`
	Reason             string   `toml:"reason,omitempty"`
	FailOnRefusal      bool     `toml:"fail-on-refusal,omitempty"`
	Protect            []string `toml:"protect,omitempty"`
	ProtectAutorun     bool     `toml:"protect-autorun,omitempty"`
	Hide               []string `toml:"hide,omitempty"`
	PrivateTmp         bool     `toml:"private-tmp,omitempty"`
	Keep               bool     `toml:"keep,omitempty"`
	KeepLimit          string   `toml:"keep-limit,omitempty"`
	DropSecrets        bool     `toml:"drop-secrets,omitempty"`
	KeepEnv            []string `toml:"keep-env,omitempty"`

	turnedOff []string // by name
}

// declarations has a row for each field of Settings. The flag, its help, the variable, the
// key in a policy file, the key in the site policy and the order among them all follow from
// the row. If Policy has a field of the same name, it gets the value, and so does the log.
var declarations = []setting.Declaration{
	{Name: "workspace", Variable: EnvWorkspace, Path: true,
		Help: "the `DIR` that the command may read and write (default: $" + EnvWorkspace + ", else the current one)"},
	{Name: "read", Variable: EnvReadPaths, Path: true, Site: setting.Ceiling,
		Help: "a `PATH` that it may also read (repeatable)"},
	{Name: "write", Path: true, Site: setting.Ceiling,
		Help: "a `PATH` that it may also read and write (repeatable)"},
	{Name: "protect", Variable: "KERNELCAD_SANDBOX_PROTECT", Check: checkPattern, Site: setting.Requirement,
		Help: "refuse every change to what matches `PATTERN`, written as in .gitignore (repeatable)"},
	{Name: "protect-autorun", Variable: "KERNELCAD_SANDBOX_PROTECT_AUTORUN", Site: setting.Requirement,
		Help: "protect files that run code later: git's hooks and configuration, agent and editor settings"},
	{Name: "hide", Variable: "KERNELCAD_SANDBOX_HIDE", Check: checkPattern, Site: setting.Requirement,
		Help: "protect what matches `PATTERN`, and refuse to read it; implies --watch strict (repeatable)"},
	{Name: "private-tmp", Variable: "KERNELCAD_SANDBOX_PRIVATE_TMP", Site: setting.Requirement,
		Help: "give it a /tmp of its own, which is removed at the end (default true)"},
	{Name: "keep", Variable: "KERNELCAD_SANDBOX_KEEP", Site: setting.Requirement,
		Help: "save what a change would destroy, beside the audit logs"},
	{Name: "keep-limit", Variable: "KERNELCAD_SANDBOX_KEEP_LIMIT", Check: checkSize,
		Help: "the `SIZE`, such as 100G, past which --keep refuses a change that it would have to save (default 16G)"},
	{Name: "drop-secrets", Variable: "KERNELCAD_SANDBOX_DROP_SECRETS", Site: setting.Requirement,
		Help: "do not pass on variables that look like passwords, tokens or keys"},
	{Name: "keep-env", Check: checkVariableName, Site: setting.Ceiling,
		Help: "pass on the variable `NAME` in spite of --drop-secrets (repeatable)"},
	{Name: "allow-loopback", Variable: EnvAllowLoopback, Site: setting.Ceiling,
		Help: "allow TCP to 127.0.0.0/8 and ::1, except port 53"},
	{Name: "allow-connect", Check: checkException, Site: setting.Ceiling,
		Help: "allow connections to one `ADDRESS`: HOST:PORT, IP[/BITS]:PORT or unix:PATH; a port may be LOW-HIGH (repeatable)"},
	{Name: "listen-loopback-only", Site: setting.Requirement,
		Help: "refuse listeners that other machines could reach, and clients of other accounts (default true)"},
	{Name: "bind-loopback", Site: setting.Requirement,
		Help: "give a program loopback where it asks to listen on every address, as MPI does (default true)"},
	{Name: "allow-listen", Check: checkPorts, Site: setting.Ceiling,
		Help: "let other machines and accounts reach a listener on this `PORT`, or on LOW-HIGH (repeatable)"},
	{Name: "best-effort", Site: setting.Ceiling,
		Help: "run even if this machine lacks a layer of protection; the log says what was missing"},
	{Name: "watch", Variable: "KERNELCAD_SANDBOX_WATCH", Choices: []string{decide.WatchAll, decide.WatchChanges, decide.WatchStrict}, Site: setting.Requirement,
		Help: "the `MODE`: all (default); strict, where the supervisor makes every open itself; or changes, where reads are confined, but neither explained nor recorded"},
	{Name: "landlock-abi", Check: checkNotNegative,
		Help: "use at most Landlock ABI `N`; 0 runs without the kernel's floor"},
	{Name: "audit", Path: true,
		Help: "the new `FILE` for the audit log (default: one under $XDG_STATE_HOME/ksupervise)"},
	{Name: "audit-key", Path: true,
		Help: "the `FILE` with the key that signs the log (default: the user's)"},
	{Name: "audit-syslog", Path: true, Site: setting.Requirement,
		Help: "also send the run id, refusals and signed chain heads to this `SOCKET`"},
	{Name: "collector", Path: true, Site: setting.Requirement,
		Help: "also give each record and the kept content to the collector at this `SOCKET`; the run does not go on without it"},
	{Name: "reason", Variable: "KERNELCAD_SANDBOX_REASON", Check: checkReason,
		Help: "a `TEXT` for the log that says why the run is made, such as a change number"},
	{Name: "fail-on-refusal",
		Help: "exit 2 if anything was refused"},
}

func checkPattern(text string) error {
	_, err := pathpattern.Parse(text)
	return err
}

func checkException(text string) error {
	_, err := parseException(strings.TrimSpace(text))
	return err
}

func checkPorts(text string) error {
	if _, ok := parsePorts(strings.TrimSpace(text)); !ok {
		return errors.New("want a port, or a range LOW-HIGH, from 1 to 65535")
	}
	return nil
}

func checkNotNegative(text string) error {
	if strings.HasPrefix(text, "-") {
		return errors.New("want 0 or more")
	}
	return nil
}

func checkVariableName(text string) error {
	if text == "" || strings.ContainsAny(text, "=, ") {
		return errors.New("want the name of one variable, without its value")
	}
	return nil
}
