package export

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/netip"
	"sync"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/review"
)

const ocsfVersion = "1.3.0"

type object = map[string]any

// An item is a member of one of OCSF's enumerations.
type item struct {
	id   int
	name string
}

const other = 99

var (
	fileClass    = item{1001, "File System Activity"}
	processClass = item{1007, "Process Activity"}
	networkClass = item{4001, "Network Activity"}
)

// activities has OCSF's activity for each operation on a file or on the network.
var activities = sync.OnceValue(func() map[audit.Text]item {
	return map[audit.Text]item{
		"create": {1, "Create"}, "mkdir": {1, "Create"}, "mknod": {1, "Create"}, "symlink": {1, "Create"}, "link": {1, "Create"},
		"read": {2, "Read"}, "list": {2, "Read"},
		"write": {3, "Update"}, "truncate": {3, "Update"},
		"remove": {4, "Delete"},
		"rename": {5, "Rename"},
		"utimes": {6, "Set Attributes"}, "xattr": {6, "Set Attributes"},
		"chmod": {7, "Set Security"}, "chown": {7, "Set Security"},
		"stat": {8, "Get Attributes"},

		"connect": {1, "Open"}, "send": {6, "Traffic"}, "bind": {7, "Listen"}, "listen": {7, "Listen"}, "resolve": {99, "Resolve"},
	}
})

var otherActivities = map[diag.Kind]string{
	audit.Outside: "Changed from outside the run", audit.Input: "Input hashed", diag.Library: "Library hashed", diag.Outcome: "Failed call",
}

// newOCSF writes JSON Lines. Records about the log itself have no class, and are left out.
func newOCSF(out *bufio.Writer) Encoder {
	lines := json.NewEncoder(out)
	return func(start *audit.Start, r *audit.Record) error {
		user := object{"name": start.User.String(), "uid": optional(start.UID)}
		actor := object{"user": user}
		if r.PID != 0 {
			actor["process"] = process(r.PID, r.Exe)
		}
		event := object{"actor": actor, "device": object{"hostname": start.Host.String(), "type_id": 0}}
		class, activity, ok := classify(event, actor, start, r)
		if !ok {
			return nil
		}
		if activity.id == 0 {
			activity = item{other, r.Op.String()}
		}
		event["class_uid"], event["class_name"], event["category_uid"] = class.id, class.name, class.id/1000
		event["activity_id"], event["activity_name"], event["type_uid"] = activity.id, activity.name, class.id*100+activity.id
		event["time"], event["count"], event["message"] = r.Time.UnixMilli(), r.Count(), review.Detail(r)
		event["metadata"] = object{
			"version": ocsfVersion, "profiles": []string{"host", "security_control"},
			"product": object{"name": "ksupervise", "vendor_name": "ksupervise", "version": start.Version.String()},
			"uid":     fmt.Sprintf("%s:%d", start.Run, r.Seq), "correlation_uid": start.Run.String(), "sequence": r.Seq,
		}
		if len(r.Calls) > 0 {
			event["unmapped"] = object{"mcp_calls": r.Calls}
		}
		addDecision(event, r)
		return lines.Encode(event)
	}
}

// classify adds the members of r's class to event. A zero activity means "other".
func classify(event, actor object, start *audit.Start, r *audit.Record) (class, activity item, ok bool) {
	switch {
	case r.Event == diag.File:
		if event["file"] = file(r.Path, r.Content); r.To != "" {
			event["file_result"] = file(r.To, r.Content)
		}
		return fileClass, activities()[r.Op], true
	case r.Event == audit.Output:
		event["file"] = file(r.Path, r.Content)
		if start.HashesAtEnd() {
			return fileClass, item{other, "State at the end of the run"}, true
		}
		return fileClass, item{other, "State as the run left it"}, true
	case r.Event == audit.Outside, r.Event == audit.Input, r.Event == diag.Library, r.Event == diag.Outcome:
		event["file"] = file(r.Path, r.Content)
		return fileClass, item{other, otherActivities[r.Event]}, true
	case r.Event == audit.Program:
		event["file"] = file(r.Exe, r.Content)
		return fileClass, item{other, "Program hashed"}, true
	case r.Event == diag.Net:
		event["src_endpoint"], event["dst_endpoint"] = object{"hostname": start.Host.String()}, endpoint(r.Address)
		return networkClass, activities()[r.Op], true
	case r.Event == diag.Exec:
		launched := process(r.PID, r.Exe)
		launched["cmd_line"] = review.CommandLine(r.Argv, r.ArgvCut).String()
		event["process"], actor["process"] = launched, object{"pid": r.PPID}
		return processClass, item{1, "Launch"}, true
	case r.Event == diag.Exit:
		event["process"], event["exit_code"] = process(r.PID, r.Exe), r.Status
		return processClass, item{2, "Terminate"}, true
	case r.Event == diag.MCPCall && refused(r):
		event["process"] = object{"uid": start.Run.String(), "cmd_line": review.CommandLine(start.Argv, start.ArgvCut).String()}
		return processClass, item{other, "Tool call"}, true
	}
	event["process"] = process(r.PID, r.Exe)
	return processClass, item{}, r.Decision != ""
}

func refused(r *audit.Record) bool {
	return r.Decision == audit.Deny || r.Event == diag.MCPCall && diag.IsRefusal(string(r.Code))
}

func addDecision(event object, r *audit.Record) {
	action, disposition, severity := item{1, "Allowed"}, item{1, "Allowed"}, 1
	if refused(r) {
		action, disposition, severity = item{2, "Denied"}, item{2, "Blocked"}, 3
	} else if r.Decision == audit.Probe {
		// Its own disposition keeps it from setting off a rule about refusals.
		action, disposition = item{2, "Denied"}, item{other, "Probe"}
	}
	event["action_id"], event["action"], event["severity_id"] = action.id, action.name, severity
	event["disposition_id"], event["disposition"] = disposition.id, disposition.name
	if status, ok := map[audit.Text]int{audit.Unknown: 0, audit.Done: 1, audit.Failed: 2}[r.Outcome]; ok {
		event["status_id"] = status
	}
	if r.Code != "" {
		event["status_id"], event["status_code"], event["status_detail"] = 2, r.Code.String(), r.Reason.String()
	}
}

func process(pid int, exe audit.Text) object {
	return object{"pid": pid, "name": review.Name(exe).String(), "file": file(exe, audit.Content{State: audit.StateFile})}
}

func file(path audit.Text, c audit.Content) object {
	types := map[audit.Text]int{audit.StateFile: 1, audit.StateDirectory: 2, audit.StateLink: 7}
	f := object{"path": path.String(), "name": review.Name(path).String(), "type_id": types[c.State]}
	if c.Size != nil {
		f["size"] = *c.Size
	}
	if c.SHA256 != "" {
		f["hashes"] = []object{{"algorithm_id": 3, "algorithm": "SHA-256", "value": c.SHA256.String()}}
	}
	return f
}

func endpoint(address audit.Text) object {
	if a, err := netip.ParseAddrPort(string(address)); err == nil {
		return object{"ip": a.Addr().WithZone("").String(), "port": a.Port()}
	}
	return object{"name": address.String()}
}
