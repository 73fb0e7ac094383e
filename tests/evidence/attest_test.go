package evidence

import (
	"encoding/json"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestAttestation(t *testing.T) {
	l := newLab(t)
	l.Write("in/a", "2\n1\n")
	l.Write(l.O+"/library/b", "3\n")
	l.Sh(`ksupervise sh -c "tac $W/in/a >step1" && mkdir out && ksupervise --read $O/library sort $W/step1 $O/library/b --output=$W/out/part
		ksupervise audit attest out/part -o out/part.json && ksupervise audit key >key.pem`).Exit(0)

	var envelope struct{ Payload []byte }
	harness.Must(t, json.Unmarshal([]byte(l.Read("out/part.json")), &envelope))
	payload, hashOf := string(envelope.Payload), func(file string) string { return l.Run("sha256sum", file).Exit(0).Stdout[:64] }
	for _, want := range []string{
		`"subject":[{"name":"out/part","digest":{"sha256":"` + hashOf("out/part"), `"command":["sort","step1","b","--output=out/part"]`,
		`{"name":"step1","digest":{"sha256":"` + hashOf("step1") + `"},"annotations":{"madeByRun":`,
		`{"name":"b","digest":{"sha256":"` + hashOf(l.O+"/library/b"), `{"name":"sort","digest":{"sha256":"` + hashOf("/usr/bin/sort"), `"libc.so.6"`,
	} {
		if !strings.Contains(payload, want) {
			t.Errorf("want %s in %s", want, payload)
		}
	}
	harness.Must(t, json.Unmarshal([]byte(l.Sh("ksupervise audit attest step1 -o -").Exit(0).Stdout), &envelope))
	if both := payload + string(envelope.Payload); strings.Contains(both, l.W[:len(l.W)-2]) || strings.Contains(both, `"/`) || strings.Contains(both, "nobody") {
		t.Errorf("the lab's own names: %s", both)
	}

	const customer = "XDG_STATE_HOME=$O/none ksupervise audit verify "
	l.Sh("ksupervise audit verify out/part.json").Exit(0).Prints("verified")
	l.Sh("cp out/part renamed; " + customer + "--key key.pem --json renamed out/part.json").Exit(0).Prints(`"result":"verified"`)
	l.Sh(`{ printf '\357\273\277'; python3 -m json.tool --sort-keys out/part.json | sed 's/$/\r/'; } >saved.json; ksupervise audit verify saved.json`).Exit(0)
	l.Sh(customer+"out/part.json").Exit(1).Prints("untrusted", "--key")
	l.Sh("echo >>renamed; ksupervise audit verify out/part.json renamed").Exit(1).Prints("mismatch")
	l.Sh(`sed 's/"payload":"eyJf/"payload":"eyJg/' out/part.json >forged.json; ksupervise audit verify forged.json out/part`).Exit(1).Prints("altered")
	l.Sh("head -c 500 out/part.json >cut.json; ksupervise audit verify cut.json out/part").Exit(125).Says("cut.json is damaged")
	l.Sh("cp out/part.json $O; cd $O; ksupervise audit verify part.json").Exit(125).Says("name the file")

	// A restore is no maker: not of what a run made, and not of what nobody did.
	l.Sh("ksupervise --keep rm renamed out/part && ksupervise audit restore").Exit(0)
	l.Sh("ksupervise audit attest out/part -o - | cmp - out/part.json").Exit(0)
	l.Sh("ksupervise audit attest renamed -o no.json").Exit(1).Says("no intact log")
	l.Sh("ksupervise audit attest out/part -o out/part").Exit(125).Says("itself")
	l.Env = append(l.Env, "LOG="+logs(l)[1])
	l.Sh(`sed '$d' $LOG >$O/cut.jsonl; ksupervise audit attest out/part $O/cut.jsonl -o no.json`).Exit(1)
	l.Sh(`sed 's/step1/step2/' $LOG >$O/altered.jsonl; ksupervise audit attest out/part $O/altered.jsonl -o no.json`).Exit(1).Says("altered")
	if l.Exists("no.json") {
		t.Error("an attestation was written")
	}
}
