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

// The headings under which --help shows the flags.
const (
	GroupCommon  = "Common flags"
	GroupFiles   = "Guarding files"
	GroupSecrets = "Secrets"
	GroupNetwork = "Network"
	GroupLog     = "The audit log"
	GroupRare    = "Rarely needed"
)

// Groups has them in their order. A flag's annotation GroupAnnotation names its own.
var Groups = []string{GroupCommon, GroupFiles, GroupSecrets, GroupNetwork, GroupLog, GroupRare}

// GroupAnnotation is the key of that annotation.
const GroupAnnotation = setting.GroupAnnotation

// Settings are what a user asks for, by flags, variables or a policy file, whose keys are the flags' names.
// A zero field is unset. Settings that were read from one of those sources also remember which switches it turned off.
// The JSON names are those of the log.
type Settings struct {
	Workspace          string   `toml:"workspace,omitempty" json:"workspace"`
	Read               []string `toml:"read,omitempty" json:"read"`
	Write              []string `toml:"write,omitempty" json:"write"`
	AllowLoopback      bool     `toml:"allow-loopback,omitempty" json:"allowLoopback"`
	AllowConnect       []string `toml:"allow-connect,omitempty" json:"allowConnect"`
	ListenLoopbackOnly bool     `toml:"listen-loopback-only,omitempty" json:"listenLoopbackOnly"`
	BindLoopback       bool     `toml:"bind-loopback,omitempty" json:"bindLoopback,omitempty"`
	AllowListen        []string `toml:"allow-listen,omitempty" json:"allowListen,omitempty"`
	BestEffort         bool     `toml:"best-effort,omitempty" json:"bestEffort,omitempty"`
	Watch              string   `toml:"watch,omitempty" json:"watch"`
	MaxLandlockABI     *int     `toml:"landlock-abi,omitempty" json:"maxLandlockAbi,omitempty"`
	AuditFile          string   `toml:"audit,omitempty" json:"-"`
	AuditKey           string   `toml:"audit-key,omitempty" json:"-"`
	AuditSyslog        string   `toml:"audit-syslog,omitempty" json:"-"`
	Collector          string   `toml:"collector,omitempty" json:"-"`
	Reason             string   `toml:"reason,omitempty" json:"-"`
	FailOnRefusal      bool     `toml:"fail-on-refusal,omitempty" json:"failOnRefusal,omitempty"`
	Protect            []string `toml:"protect,omitempty" json:"protect,omitempty"`
	ProtectAutorun     bool     `toml:"protect-autorun,omitempty" json:"protectAutorun,omitempty"`
	Hide               []string `toml:"hide,omitempty" json:"hide,omitempty"`
	PrivateTmp         bool     `toml:"private-tmp,omitempty" json:"privateTmp,omitempty"`
	Keep               bool     `toml:"keep,omitempty" json:"keep,omitempty"`
	KeepLimit          string   `toml:"keep-limit,omitempty" json:"keepLimit,omitempty"`
	DropSecrets        bool     `toml:"drop-secrets,omitempty" json:"dropSecrets,omitempty"`
	KeepEnv            []string `toml:"keep-env,omitempty" json:"keepEnv,omitempty"`

	turnedOff []string // by name
}

// declarations has a row for each field of Settings, and those two make a setting. Its flag and help, its
// variable, its keys in a policy file and in the site policy, and the order among them all follow from them.
var declarations = []setting.Declaration{
	{Name: "workspace", Group: GroupCommon, Variable: EnvWorkspace, Path: true,
		Help: "the `DIR` that the command may read and write (default: $" + EnvWorkspace + ", else the current one)"},
	{Name: "read", Group: GroupCommon, Variable: EnvReadPaths, Path: true, Site: setting.Ceiling,
		Help: "a `PATH` that it may also read (repeatable)"},
	{Name: "write", Group: GroupCommon, Path: true, Site: setting.Ceiling,
		Help: "a `PATH` that it may also read and write (repeatable)"},
	{Name: "allow-connect", Group: GroupCommon, Check: checkException, Site: setting.Ceiling,
		Help: "allow connections to one `ADDRESS`: HOST:PORT, IP[/BITS]:PORT or unix:PATH; a port may be LOW-HIGH (repeatable)"},
	{Name: "keep", Group: GroupCommon, Incidental: true, Variable: "KERNELCAD_SANDBOX_KEEP", Site: setting.Requirement,
		Help: "save what a change would destroy, beside the audit logs"},
	{Name: "fail-on-refusal", Group: GroupCommon, Incidental: true,
		Help: "exit 2 if anything was refused"},

	{Name: "protect", Group: GroupFiles, Variable: "KERNELCAD_SANDBOX_PROTECT", Check: checkPattern, Site: setting.Requirement,
		Help: "refuse every change to what matches `PATTERN`, written as in .gitignore (repeatable)"},
	{Name: "hide", Group: GroupFiles, Variable: "KERNELCAD_SANDBOX_HIDE", Check: checkPattern, Site: setting.Requirement,
		Help: "protect what matches `PATTERN`, and refuse to read it; implies --watch strict (repeatable)"},
	{Name: "protect-autorun", Group: GroupFiles, Variable: "KERNELCAD_SANDBOX_PROTECT_AUTORUN", Site: setting.Requirement,
		Help: "refuse agents', editors' and CI's files at any depth, not only at the top of a project; =false allows them, git's hooks and links that lead out"},
	{Name: "private-tmp", Group: GroupFiles, Variable: "KERNELCAD_SANDBOX_PRIVATE_TMP", Site: setting.Requirement,
		Help: "give it a /tmp of its own, which is removed at the end (default true)"},
	{Name: "keep-limit", Group: GroupFiles, Incidental: true, Variable: "KERNELCAD_SANDBOX_KEEP_LIMIT", Check: checkSize,
		Help: "the `SIZE`, such as 100G, past which --keep refuses a change that it would have to save (default 16G)"},

	{Name: "keep-env", Group: GroupSecrets, Variable: "KERNELCAD_SANDBOX_KEEP_ENV", Check: checkVariableName, Site: setting.Ceiling,
		Help: "pass on the variable `NAME` although it looks like a secret (repeatable)"},
	{Name: "drop-secrets", Group: GroupSecrets, Variable: "KERNELCAD_SANDBOX_DROP_SECRETS", Site: setting.Requirement,
		Help: "do not pass on variables that look like passwords, tokens or keys (default true)"},

	{Name: "allow-loopback", Group: GroupNetwork, Variable: EnvAllowLoopback, Site: setting.Ceiling,
		Help: "allow TCP to 127.0.0.0/8 and ::1, except port 53"},
	{Name: "allow-listen", Group: GroupNetwork, Check: checkPorts, Site: setting.Ceiling,
		Help: "let other machines and accounts reach a listener on this `PORT`, or on LOW-HIGH (repeatable)"},
	{Name: "listen-loopback-only", Group: GroupNetwork, Site: setting.Requirement,
		Help: "refuse listeners that other machines could reach, and clients of other accounts (default true)"},
	{Name: "bind-loopback", Group: GroupNetwork, Site: setting.Requirement,
		Help: "give a program loopback where it asks to listen on every address, as MPI does (default true)"},

	{Name: "reason", Group: GroupLog, Incidental: true, Variable: "KERNELCAD_SANDBOX_REASON", Check: checkReason,
		Help: "a `TEXT` for the log that says why the run is made, such as a change number"},
	{Name: "audit", Group: GroupLog, Incidental: true, Path: true,
		Help: "the new `FILE` for the audit log (default: one under $XDG_STATE_HOME/ksupervise)"},
	{Name: "audit-key", Group: GroupLog, Incidental: true, Path: true,
		Help: "the `FILE` with the key that signs the log (default: the user's)"},
	{Name: "audit-syslog", Group: GroupLog, Incidental: true, Path: true, Site: setting.Requirement,
		Help: "also send the run id, refusals and signed chain heads to this `SOCKET`"},
	{Name: "collector", Group: GroupLog, Incidental: true, Path: true, Site: setting.Requirement,
		Help: "also give each record and the kept content to the collector at this `SOCKET`; the run does not go on without it"},

	{Name: "watch", Group: GroupRare, Variable: "KERNELCAD_SANDBOX_WATCH", Choices: []string{decide.WatchAll, decide.WatchChanges, decide.WatchStrict}, Site: setting.Requirement,
		Help: "the `MODE`: all (default); strict, where the supervisor makes every open itself; or changes, where reads are confined, but neither explained nor recorded"},
	{Name: "best-effort", Group: GroupRare, Site: setting.Ceiling,
		Help: "run even if this machine lacks a layer of protection; the log says what was missing"},
	{Name: "landlock-abi", Group: GroupRare, Check: checkNotNegative,
		Help: "use at most Landlock ABI `N`; 0 runs without Landlock"},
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
