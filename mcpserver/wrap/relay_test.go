package wrap

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

func TestLinesPassAsTheyAre(t *testing.T) {
	r := newRig(t)
	pass(r.client, r.server, ` { "z":1, "jsonrpc" : "2.0","id":9007199254740993,"method":"tools/call","params":{"name":"t"}}`+"\r")
	// The server's ids are its own, and a string is no number.
	pass(r.server, r.client, `{"jsonrpc":"2.0","id":9007199254740993,"method":"roots/list"}`)
	pass(r.client, r.server, response("9007199254740993", `{"roots":[]}`))
	r.untouched(`"9007199254740993"`, success)
	r.untouched("9007199254740992", success)
	pass(r.server, r.client, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"x":"\u00e9<\ud800"}}`)
	r.recorded("start t 9007199254740993")
	r.untouched("9007199254740993", `{"content":[], "n":1.00e400}`)
	r.recorded("start t 9007199254740993", "end t 9007199254740993")
}

func TestIDsMatchInAnySpelling(t *testing.T) {
	r := newRig(t)
	for _, ids := range [][2]string{{`"é"`, `"\u00e9"`}, {"1000000", "1e6"}, {"2.0", "2"}} {
		r.call(ids[0], "{}")
		r.Observe(denial("/o/a"))
		r.reply(ids[1], failed, diag.PathDenied)
	}
}

func TestMalformedLinesOfTheClient(t *testing.T) {
	r := newRig(t)
	for line, want := range map[string]string{
		`hello`: `"id":null,"error":{"code":-32700`,
		`[]`:    `"id":null,"error":{"code":-32600`,
		`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"a":NaN}}`: `"id":4,"error":{"code":-32700`,
		`{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"a":"`:   `"id":"x","error"`,
		strings.Repeat("[", 1<<20): `-32700`,
	} {
		r.client.send("\n \r\n" + line)
		r.client.receive(want)
	}
	r.client.send("\uFEFF" + `{"jsonrpc":"2.0","id":5,"method":"ping"}`)
	r.server.receive(`"id":5`)
	r.recorded()
}

func TestNoiseStaysOffTheStream(t *testing.T) {
	r := newRig(t)
	r.call(1, "{}")
	r.server.send("Listening \x1b[2J\n42\n" + `{"level":"info","id":1,"error":"none"}` + "\n" + `got {"jsonrpc":"2.0","id":1,"method":"x"}`)
	r.server.send("working…" + response(1, success))
	if got := r.client.receive(); got != response(1, success) {
		t.Fatal(got)
	}
	r.call(2, "{}")
	r.reply(2, `{"volume":NaN}`, `"id":2,"error"`, "not valid JSON-RPC")
	r.server.send(strings.Repeat("more\n", 1000))
	r.untouched(3, success)
	r.locked(func() {
		if len(r.warnings) != maxNoise+1 || !strings.HasSuffix(r.warnings[0], `Listening \x1b[2J`) {
			t.Errorf("warnings: %q", r.warnings)
		}
	})
}

func TestSizeLimit(t *testing.T) {
	r := newRig(t)
	sized := func(size int, form string) string {
		return strings.Replace(form, "*", strings.Repeat("x", size-len(form)+1), 1)
	}
	r.call(1, "{}")
	pass(r.server, r.client, sized(maxLine, response(1, `{"a":"*"}`)))
	r.call(2, "{}")
	r.server.send(sized(maxLine+1, response(2, `{"id":1,"a":"\"}*"}`)))
	r.client.receive(`"id":2,"error"`, "64 MiB")
	r.client.send(sized(maxLine+1<<20, `{"method":"tools/call","params":{"a":"*"},"jsonrpc":"2.0","id":3}`))
	r.client.receive(`"id":3,"error"`, "64 MiB")
	r.ask(4, "ping", "{}")
	r.recorded("start t 1", "end t 1", "start t 2", "end t 2 failed")
}

func TestBrokenServerRequestsAndTheirAnswers(t *testing.T) {
	r := newRig(t)
	r.server.send(`{"jsonrpc":"2.0","id":1,"method":"roots/list","params":{,}}`)
	r.server.receive(`"id":1,"error"`)
	r.client.send(response(2, "{,}"))
	r.server.receive(`"id":2,"error"`)
}

func TestServerDies(t *testing.T) {
	r := newRig(t)
	r.ask(1, "initialize", "{}")
	r.call(2, "{}")
	r.call(3, "{}")
	pass(r.client, r.server, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}`)
	r.Observe(denial("/o/a"))
	r.call(4, "{}")
	_, err := r.server.out.WriteString(`{"result":{"content":[{"text":"cut`)
	harness.Must(t, err)
	harness.Must(t, r.server.out.Close())
	r.client.receive(`"id":1,"error"`, "ended before it answered", "/o/a")
	if _, rest := refusalIn(t, r.client.receive(`"id":2`)); !strings.Contains(rest, "ended before it answered") {
		t.Error(rest)
	}
	r.client.receive(`"id":4,"error"`)
	r.client.send(`{"jsonrpc":"2.0","id":5,"method":"ping"}`)
	r.client.receive(`"id":5,"error"`, "has ended")
	r.Drain()
	r.recorded("start t 2", "start t 3", "end t 3 failed", "start t 4", "end t 2 failed", "end t 4 failed")
}

func TestEndOfInputLetsTheServerFinish(t *testing.T) {
	r := newRig(t)
	r.call(1, "{}")
	harness.Must(t, r.client.out.Close())
	r.server.awaitEOF()
	r.untouched(1, success)
}

func TestClientStopsReading(t *testing.T) {
	big := response(1, `{"a":"`+strings.Repeat("x", 2*backlog)+`"}`)
	for name, then := range map[string]func(*rig){
		"and the server ends":  func(*rig) {},
		"and closes its input": func(r *rig) { _ = r.client.in.Close(); r.server.awaitEOF(); r.server.send(big + "\n" + big) },
		"and closes its output": func(r *rig) {
			_ = r.client.out.Close()
			r.server.send(big + "\n" + big)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.call(1, "{}")
			r.call(2, "{}")
			r.server.send(big)
			r.Observe(denial("/o/a"))
			r.server.send(response(2, success))
			then(r)
			harness.Must(t, r.server.out.Close())
			r.Drain()
			r.recorded("start t 1", "start t 2", "end t 1", "end t 2")
			// A closed pipe is no stall: there is nobody to wait for.
			if stalled := !r.Flush(); stalled != (name != "and closes its input") {
				t.Errorf("stalled: %v", stalled)
			}
		})
	}
}

func TestCallThatCannotBeRecordedIsNotMade(t *testing.T) {
	r := newRig(t)
	r.locked(func() { r.logFull = true })
	r.client.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}`)
	r.client.receive(`"id":1,"error"`, "disk full")
	r.client.send(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"t"}}`)
	r.ask(2, "ping", "{}")
}

// Taking JSON apart agrees with encoding/json, and the skimmer takes any bytes.
func TestValuesAgainstTheStandardParser(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tokens := []string{"{", "}", "[", "]", ",", ":", " ", `"a":`, `"\u0061":`, `"b\\":`, `"\"},"`, "1", "null", "{}", "[]"}
	objects := 0
	for range 200_000 {
		text := `{"a":`
		for range random.IntN(7) {
			text += tokens[random.IntN(len(tokens))]
		}
		text += "}"
		skim([]byte(text)).messages()
		var want, got map[string]any
		if json.Unmarshal([]byte(text), &want) != nil {
			continue
		}
		objects++
		want["a"] = "new"
		harness.Must(t, json.Unmarshal(parse([]byte(text)).object().with("a", encode("new")).value(), &got))
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %v", text, got)
		}
	}
	if objects < 1000 {
		t.Fatalf("only %d valid cases", objects)
	}
}

func TestCheckLauncher(t *testing.T) {
	for command, refused := range map[string]bool{
		"npx -y server": true, "/usr/bin/npx --quiet --yes server": true, "npm exec -y server": true, "uvx server": true, "pnpm dlx server": true,
		"npx server -y": false, "npx --offline -y server": false, "uvx --offline server": false, "node -y": false, "npm start": false, "": false,
	} {
		if d := CheckLauncher(strings.Fields(command)); (d != nil) != refused || refused && !strings.Contains(d.Hint, "Install the server first") {
			t.Errorf("%s: %v", command, d)
		}
	}
}
