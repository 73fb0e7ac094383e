package recorder

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/user"
	"reflect"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/disk"
	"ksupervise/internal/mask"
)

// jobVariables hold the job id under Slurm, PBS, LSF, Flux and Grid Engine.
var jobVariables = []string{"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "JOB_ID"}

// slurmVariables tell the runs of one Slurm job apart.
var slurmVariables = []struct{ member, name string }{
	{"arrayJob", "SLURM_ARRAY_JOB_ID"}, {"arrayTask", "SLURM_ARRAY_TASK_ID"}, {"step", "SLURM_STEP_ID"}, {"rank", "SLURM_PROCID"},
}

// startFields returns the members of run.start. self is the hash of the supervisor.
func startFields(o Options, run, self string, key ed25519.PublicKey) (fields, error) {
	host, _ := os.Hostname() // left out if unknown
	cwd, _ := os.Getwd()
	f := fields(nil).integer("format", audit.Format).text("run", run).text("version", o.Version)
	f = f.text("user", userName()).integer("uid", int64(os.Getuid()))
	if uid, ok := loginUID(); ok {
		f = f.integer("loginUid", uid)
	}
	f = f.text("host", host).text("job", jobID())
	for _, v := range slurmVariables {
		f = f.text(v.member, os.Getenv(v.name))
	}
	f = f.text("kernel", kernelVersion()).text("supervisorSha256", self).text("cwd", cwd).argv(o.Argv)
	f = f.text("reason", mask.Text(o.Reason)).text("stdin", standardInput()).text("collector", o.Collector)
	policy, err := json.Marshal(withText(o.Policy))
	if err != nil {
		return nil, fmt.Errorf("cannot record the policy: %w", err)
	}
	layers, err := json.Marshal(o.Layers)
	if err != nil {
		return nil, fmt.Errorf("cannot record the layers: %w", err)
	}
	f = append(append(f.name("policy"), policy...).name("layers"), layers...)
	id := audit.Absent
	if workspace, err := (disk.View{}).Stat(o.Workspace); err == nil {
		id = &audit.Snapshot{State: workspace.State, Device: workspace.Device, Inode: workspace.Inode, Born: workspace.Born}
	}
	return f.snapshot("workspaceId", id).text("syslog", o.Syslog).text("key", base64.StdEncoding.EncodeToString(key)), nil
}

// withText returns the exported members of *p under their JSON names, with strings
// as audit.Text, because encoding/json would destroy a path that is not UTF-8.
func withText(p any) map[string]any {
	members, whole := map[string]any{}, reflect.Indirect(reflect.ValueOf(p))
	if !whole.IsValid() {
		return members
	}
	for field, value := range whole.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous {
			maps.Copy(members, withText(value.Interface()))
			continue
		} else if !field.IsExported() || name == "-" {
			continue
		} else if name == "" {
			name = field.Name
		}
		switch v := value.Interface().(type) {
		case string:
			members[name] = audit.Text(v)
		case []string:
			members[name] = json.RawMessage(appendList(nil, v))
		default:
			members[name] = v
		}
	}
	return members
}

// User returns the name under which the logs of this account are shown.
func User() audit.Text {
	return (&audit.Start{User: audit.Text(userName()), UID: new(os.Getuid())}).Name()
}

// userName falls back on the environment for accounts from a directory service,
// which a static binary cannot ask. The uid beside it is the kernel's word.
func userName() string {
	if account, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil {
		return account.Username
	}
	return os.Getenv("USER")
}

// loginUID returns who logged in, which sudo and su do not change.
func loginUID() (int64, bool) {
	text, _ := os.ReadFile("/proc/self/loginuid")
	uid, err := strconv.ParseInt(string(text), 10, 64)
	return uid, err == nil && uid != 1<<32-1
}

func jobID() string {
	for _, name := range jobVariables {
		if id := os.Getenv(name); id != "" {
			return id
		}
	}
	return ""
}

// kernelVersion returns what `uname -srvm` prints.
func kernelVersion() string {
	var u unix.Utsname
	_ = unix.Uname(&u) // fails only for a bad address
	var words []string
	for _, word := range [][]byte{u.Sysname[:], u.Release[:], u.Version[:], u.Machine[:]} {
		words = append(words, unix.ByteSliceToString(word))
	}
	return strings.Join(words, " ")
}
