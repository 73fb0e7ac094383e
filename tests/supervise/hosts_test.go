package supervise

import (
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

// inOwnNetwork runs a shell script where a DNS server of the test's own knows mirror.lab.test and other.test
// as 192.0.2.2, which is on loopback there, and local.test as 127.0.0.2. On the first one's port 8000 a web server answers. $O/queries gets a line for each query that the server hears.
func inOwnNetwork(l *harness.Lab, script string) harness.Result {
	l.Write(l.O+"/resolv.conf", "nameserver 127.0.0.1\nsearch lab.test\n")
	l.Write(l.O+"/page", "the page\n")
	return l.Run(join([]string{"unshare", "-cmn", "--keep-caps"}, append(python(`
import functools, http.server, socketserver
subprocess.check_call("PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; ip address add 192.0.2.2 dev lo", shell=True)
call(nr(165, 40), (O + "/resolv.conf").encode(), b"/etc/resolv.conf", 0, 4096, 0)
dns = socket.socket(type=socket.SOCK_DGRAM); dns.bind(("127.0.0.1", 53))
def resolve():
    while True:
        query, client = dns.recvfrom(512); question = query[12:query.index(0, 12) + 5]; print(question, file=open(O + "/queries", "a"))
        known = question[:-4] in (b"\6mirror\3lab\4test\0", b"\5other\4test\0", b"\5local\4test\0"); record = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" * (known and question[-3] == 1)
        record += record and socket.inet_aton("127.0.0.2" if b"local" in question else "192.0.2.2")
        dns.sendto(query[:2] + struct.pack(">5H", 0x8180 if known else 0x8183, 1, bool(record), 0, 0) + question + record, client)
http.server.SimpleHTTPRequestHandler.log_message = lambda *_: None
web = socketserver.TCPServer(("192.0.2.2", 8000), functools.partial(http.server.SimpleHTTPRequestHandler, directory=O))
for serve in resolve, web.serve_forever: threading.Thread(target=serve, daemon=True).start()
call(nr(157, 167), 47, 4, 0, 0, 0) # children get no capability
sys.exit(subprocess.call(["sh", "-c", sys.argv[1]]))`), script)...)...)
}

// clients each fetch $URL, or fail.
var clients = map[string]string{
	"curl":   `curl -fsS $URL`,
	"urllib": `python3 -c 'import os, urllib.request; print(urllib.request.urlopen(os.environ["URL"]).read().decode())'`,
	"node":   `node -e 'fetch(process.env.URL).then((r) => r.text()).then(console.log)'`,
}

func TestARefusedLookUpOrRequestNamesItsHost(t *testing.T) {
	for name, c := range map[string]struct{ script, free, says string }{
		"getent":        {`getent hosts other.test`, "192.0.2.2", "look up the host other.test:"},
		"DNS over TCP":  {`env RES_OPTIONS=${KERNELCAD_SANDBOX:+use-vc} getent hosts other.test`, "192.0.2.2", "look up the host other.test:"},
		"node":          {clients["node"], "the page", "--allow-connect other.test:PORT"},
		"curl":          {clients["curl"], "the page", "--allow-connect other.test:8000"},
		"curl, by TLS":  {`curl -sS https://name:password@other.test/x || curl -sS $URL`, "the page", "connect to other.test:443:"},
		"urllib":        {clients["urllib"], "the page", "--allow-connect other.test:8000"},
		"not connected": {`python3 -c 'import socket; s = socket.socket(type=2); s.sendto(bytes(5) + b"\1" + bytes(6) + b"\5other\4test\0\0\1\0\1", ("127.0.0.1", 53)); print(s.recv(99))'`, "other", "look up the host other.test:"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.Env = append(l.Env, "URL=http://other.test:8000/page")
			l.Write("job", c.script)
			inOwnNetwork(l, `sh job && rm $O/queries`).Exit(0).Prints(c.free)
			r := inOwnNetwork(l, `ksupervise sh job`).Says(networkDenied, c.says)
			if log := l.Read(onlyLog(l)); r.Code == 0 || r.Stdout != "" || l.Exists(l.O+"/queries") || !strings.Contains(log, `"address":"other.test`) || strings.Contains(r.Stderr, "test.lab.test") {
				t.Errorf("exit %d, %q; a query left: %v; %s\n%s", r.Code, r.Stdout, l.Exists(l.O+"/queries"), r.Stderr, log)
			}
		})
	}
}

func TestAnAllowedHostIsReachedWithNoQueryOfTheTreesOwn(t *testing.T) {
	for _, host := range []string{"mirror.lab.test", "mirror"} {
		l := newLab(t)
		l.Env = append(l.Env, "URL=http://"+host+":8000/page")
		l.Write("job", "echo; read go\n"+clients["curl"]+"\n"+clients["urllib"]+"\n"+clients["node"])
		r := inOwnNetwork(l, `mkfifo $O/go; ksupervise --allow-connect `+host+`:7999-8001 sh -e job <$O/go | { exec 3>$O/go; read started; rm $O/queries; echo >&3; cat; }`).NoAlarm()
		if log := l.Read(onlyLog(l)); strings.Count(r.Stdout, "the page") != 3 || l.Exists(l.O+"/queries") || !strings.Contains(log, `"hosts":{"`+host+`":["192.0.2.2"]}`) {
			t.Errorf("%s: %q, %s; a query left: %v\n%s", host, r.Stdout, r.Stderr, l.Exists(l.O+"/queries"), log)
		}
	}
	inOwnNetwork(newLab(t), `ksupervise --allow-connect absent.test:80 true`).Exit(125).Says("absent.test:80", "cannot be found")
	inOwnNetwork(newLab(t), `ksupervise --allow-connect local.test:80 true`).Exit(125).Says("leads to 127.0.0.2")
	inOwnNetwork(newLab(t), `ksupervise --allow-connect local.test:80 --allow-connect 127.0.0.2:80 true`).Exit(0)
	inOwnNetwork(newLab(t), `ksupervise --allow-connect local.test:80 --allow-connect 127.0.0.2:80 --allow-connect local.test:22 true`).
		Exit(125).Says("local.test:22", "leads to 127.0.0.2")
}

func TestAnotherMachinesPort53DoesNotSeemToAnswer(t *testing.T) {
	inOwnNetwork(newLab(t), `for prefix in "" ksupervise; do $prefix python3 -c 'import socket; print(socket.socket(type=2).connect_ex(("192.0.2.2", 53)), socket.socket().connect_ex(("192.0.2.2", 53)))'; done`).
		Prints("0 111\n101 101\n").Says("192.0.2.2:53")
}

func TestASuggestedPolicyAllowsTheHostThatWasAskedFor(t *testing.T) {
	inOwnNetwork(newLab(t), `fetch="curl -fs http://other.test:8000/page"
		ksupervise --quiet $fetch; ksupervise audit suggest >$O/policy.toml; ksupervise --policy $O/policy.toml $fetch`).Exit(0).NoAlarm().Prints("the page")
}

func TestClientsThatObeyTheProxyReachTheTreesOwnServer(t *testing.T) {
	l := newLab(t)
	l.Write("page", "own page")
	l.Write("job", `python3 -u -m http.server -b 127.0.0.1 0 2>/dev/null | { read _ _ _ _ _ port _
		for host in 127.0.0.1 localhost; do export URL=http://$host:$port/page; `+clients["curl"]+"; "+clients["urllib"]+`; done; kill 0; }`)
	if r := l.Run("setsid", "-w", "ksupervise", "sh", "job").NoAlarm(); strings.Count(r.Stdout, "own page") != 4 {
		t.Errorf("got %q, %s", r.Stdout, r.Stderr)
	}
}

func TestABrowsersAttemptCountsAndItsCallsHomeDoNot(t *testing.T) {
	l := newLab(t)
	r := inOwnNetwork(l, `ksupervise --fail-on-refusal chromium --headless --user-data-dir=profile --dump-dom http://other.test:8000/page`).
		Exit(2).Says("connect to other.test:8000")
	for line := range strings.Lines(r.Stderr) {
		if strings.HasPrefix(line, "ERROR [cli.") && !strings.Contains(line, "other.test") {
			t.Error("a false alarm:", line)
		}
	}
}
