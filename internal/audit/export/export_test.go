package export_test

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/export"
	"ksupervise/tests/harness"
)

func exported(t *testing.T, format string, l *audittest.Log) string {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	encode, err := export.New(format, out)
	harness.Must(t, err)
	start := l.Seal(0).Records(audit.RunStart)[0].Start
	_, err = audit.ReadFile(l.Path(), l.Trust, func(r *audit.Record) error { return encode(&start, r) })
	harness.Must(t, err)
	harness.Must(t, out.Flush())
	return text.String()
}

func TestCSVCellsStayText(t *testing.T) {
	l := audittest.Start(t)
	names := []string{"=1+1", "+1", "-1", "@SUM(1)", " =1", "\t=1", "\r=1", "a\n=1", "a;=1", `a;"=1`, `a",=1`, "caf\xe9"}
	for _, name := range names {
		l.Add(diag.Event{Kind: diag.File, Exe: name, Op: diag.Op(name), Path: name, Decision: diag.Deny, Reason: name})
	}
	text := exported(t, "csv", l)
	for _, separator := range ",;" {
		reader := csv.NewReader(strings.NewReader(text))
		if reader.Comma = separator; separator == ';' {
			reader.LazyQuotes, reader.FieldsPerRecord = true, -1
		}
		rows, err := reader.ReadAll()
		harness.Must(t, err)
		for _, cell := range slices.Concat(rows...) {
			if cell = strings.TrimSpace(cell); cell != "" && strings.ContainsAny(cell[:1], "=+-@") {
				t.Errorf("the cell %q is a formula", cell)
			}
		}
		if path := slices.Index(rows[0], "path"); separator == ',' && (len(rows) != len(names)+3 || rows[2][path] != "'=1+1" || rows[len(names)+1][path] != `caf\xe9`) {
			t.Errorf("%q", rows)
		}
	}
}

func TestCSVNamesEveryCallInFlight(t *testing.T) {
	l := audittest.Start(t)
	for i := range 16 {
		l.Add(audittest.Call("start", "mesh", fmt.Sprint(i)))
	}
	if text := exported(t, "csv", l.Add(audittest.Read("/w/a"))); !strings.Contains(text, ",1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16,") || strings.Contains(text, "…") {
		t.Error(text)
	}
}

func TestOCSF(t *testing.T) {
	l, probe := audittest.Start(t), audittest.Refusal("/o/maybe")
	probe.Decision, probe.Op = diag.Probe, "stat"
	harness.Must(t, os.WriteFile(l.Workspace+"/out", []byte("abc"), 0o644))
	l.Add(audittest.Change("create", l.Workspace+"/out"), audittest.Refusal("/o/s"), probe,
		diag.Event{Kind: diag.Net, PID: 8, Op: "connect", Address: "[2001:db8::1]:443", Decision: diag.Deny, Code: diag.NetworkDenied},
		diag.Event{Kind: diag.Syscall, PID: 8, Op: "mount", Decision: diag.Deny, Code: diag.SyscallDenied},
		diag.Event{Kind: diag.Exit, PID: 8, Status: 3})
	text := exported(t, "ocsf", l)
	var got []string
	for line := range strings.Lines(text) {
		var e map[string]any
		harness.Must(t, json.Unmarshal([]byte(line), &e))
		got = append(got, fmt.Sprint(e["category_uid"], e["class_uid"], e["activity_id"], e["type_uid"], e["action_id"], e["disposition_id"]))
		for _, required := range []string{"time", "severity_id", "metadata", "actor", "device"} {
			if e[required] == nil {
				t.Errorf("no %s in %s", required, line)
			}
		}
	}
	want := []string{
		"1 1001 1 100101 1 1", "1 1001 2 100102 2 2", "1 1001 8 100108 2 99", "4 4001 1 400101 2 2", "1 1007 99 100799 2 2", "1 1007 2 100702 1 1", "1 1001 99 100199 1 1",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	for _, want := range []string{`"dst_endpoint":{"ip":"2001:db8::1","port":443}`, `"exit_code":3`, `"value":"ba7816bf8f01cfea`} {
		if !strings.Contains(text, want) {
			t.Errorf("no %s in %s", want, text)
		}
	}
}

func TestCSVOfANamelessUser(t *testing.T) {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	encode, err := export.New("csv", out)
	harness.Must(t, err)
	start := audit.Start{UID: new(4242), Host: "vm"}
	harness.Must(t, encode(&start, &audit.Record{Event: audit.RunStart, Start: start}))
	harness.Must(t, out.Flush())
	for _, want := range []string{",detail,uid\r\n", ",uid 4242,vm,", "by uid 4242 on vm:,4242\r\n"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in %q", want, text.String())
		}
	}
}
