package supervise

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"ksupervise/tests/harness"
)

// withNeighbour is Python for a network namespace of the test's own, which it joins to a second one: this machine is 10.9.0.1, and its neighbour 10.9.0.2.
// It runs a server under the prefix in its arguments, and prints what a client on each machine gets from it.
const withNeighbour = `
os.environ["PATH"] += ":/usr/sbin:/sbin"
neighbour = subprocess.Popen(["unshare", "-n", "sh", "-c", "echo; read x"], stdin=subprocess.PIPE, stdout=subprocess.PIPE); neighbour.stdout.readline()
there = ["nsenter", "-t", str(neighbour.pid), "-n"]
subprocess.check_call("ip link set lo up; ip link add name near type veth peer name far netns %d; ip addr add 10.9.0.1/24 dev near; ip link set near up" % neighbour.pid, shell=True)
subprocess.check_call(there + ["sh", "-c", "ip addr add 10.9.0.2/24 dev far; ip link set far up"])
code = """import socket, sys, threading
try: s = socket.create_server((sys.argv[1], 7000), family=socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET, dualstack_ipv6=":" in sys.argv[1])
except OSError: print("no listener", flush=True); sys.exit()
def serve():
    while True: s.accept()[0].send(b"data")
threading.Thread(target=serve, daemon=True).start(); print("listening", flush=True); sys.stdin.read()"""
server = subprocess.Popen(sys.argv[2:] + ["python3", "-c", code, sys.argv[1]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
client = "import socket, sys; s = socket.socket(); print(s.connect_ex((sys.argv[1], 7000)) == 0 and s.recv(9).decode(), end=' ')"
print(server.stdout.readline().strip(), end=" ", flush=True)
for prefix, host in ([], "127.0.0.1"), (there, "10.9.0.1"): subprocess.call(prefix + ["python3", "-c", client, host])
server.communicate(); neighbour.communicate(b"\n")`

func TestAListenerIsReachedOnlyFromThisMachine(t *testing.T) {
	serve := func(l *harness.Lab, address string, ks ...string) harness.Result {
		return l.Run(join(join([]string{"unshare", "-Urn"}, append(python(withNeighbour), address)...), ks...)...).Exit(0)
	}
	for _, every := range []string{"0.0.0.0", "::"} {
		serve(newLab(t), every).Prints("listening data data")
		serve(newLab(t), every, "ksupervise").Prints("listening data False").Says("note:", "got loopback", "--allow-listen")
	}
	inModes(t, wholeModes(), func(t *testing.T, ks []string) {
		l := newLab(t)
		serve(l, "0.0.0.0", ks...).Prints("listening data False")
		l.Run("ksupervise", "audit", "show", "--event", "net").Prints("listen", "127.0.0.1:7000", "accept", "process of user")
	})
	serve(newLab(t), "10.9.0.1", "ksupervise").Prints("no listener").Says(networkDenied, "--allow-listen 7000")
	serve(newLab(t), "0.0.0.0", "ksupervise", "--bind-loopback").Prints("listening data False").NoAlarm()
	serve(newLab(t), "0.0.0.0", "ksupervise", "--allow-listen", "7001-7009").Prints("listening data False")
	serve(newLab(t), "0.0.0.0", "ksupervise", "--listen-loopback-only=false").Prints("listening data data").Says("other machines can connect")
	l := newLab(t)
	serve(l, "0.0.0.0", "ksupervise", "--allow-listen", "7000").Prints("listening data data")
	l.Run("ksupervise", "audit", "show", "--event", "net").Prints("10.9.0.2:")

	l = newLab(t)
	serve(l, "0.0.0.0", "ksupervise", "--listen-loopback-only").Prints("no listener").Says("ksupervise --bind-loopback")
	l.Sh(`ksupervise audit suggest >$O/policy.toml; cat $O/policy.toml`).Prints("listen-loopback-only = true", "bind-loopback = true")
	serve(l, "0.0.0.0", "ksupervise", "--policy", l.O+"/policy.toml").Prints("listening data False").NoAlarm()
}

// The test's own process is the other account, so this needs the tests to be started as root, as in CI.
func TestAListenerIsReachedOnlyFromThisAccount(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can act as a second account")
	}
	for network, address := range map[string]string{"tcp": "127.0.0.1:7312", "unix": "@ks-account"} {
		code := python(`
s = socket.socket(socket.AF_UNIX if sys.argv[1] == "unix" else socket.AF_INET); s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
s.bind("\0ks-account" if sys.argv[1] == "unix" else ("127.0.0.1", 7312)); s.listen(); open("ready", "w")
while True: s.accept()[0].send(b"data")`)
		fetch := func(ks ...string) (got, said string) {
			l := newLab(t)
			server, stderr := l.Command(join(ks, append(code, network)...)...), &strings.Builder{}
			server.Stderr = stderr
			harness.Must(t, server.Start())
			harness.Eventually(t, "the listener", func() bool { return l.Exists("ready") })
			data := make([]byte, 9)
			if conn, err := net.Dial(network, address); err == nil {
				n, _ := conn.Read(data)
				got, _ = string(data[:n]), conn.Close()
			}
			_, _ = server.Process.Signal(syscall.SIGTERM), server.Wait()
			return got, stderr.String()
		}
		if got, _ := fetch(); got != "data" {
			t.Fatalf("%s, unsupervised: %q", network, got)
		}
		if got, said := fetch("ksupervise"); got != "" || !strings.Contains(said, "process of user 0") {
			t.Errorf("%s: got %q, and it said %s", network, got, said)
		}
		if got, _ := fetch("ksupervise", "--allow-listen", "7312"); (got == "data") != (network == "tcp") {
			t.Errorf("%s, with --allow-listen: %q", network, got)
		}
	}
}

func TestASwappedDescriptorGivesNoListenerThatIsNotOnRecord(t *testing.T) {
	code := python(`
sys.setswitchinterval(1e-5); decoy = socket.socket(socket.AF_UNIX); decoy.bind("decoy"); target = socket.socket(); target.bind(("0.0.0.0", 0))
def swing():
    while True: os.dup2(target.fileno(), 100); os.dup2(decoy.fileno(), 100)
threading.Thread(target=swing, daemon=True).start()
while not target.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN): libc.listen(100, 1)
print(target.getsockopt(socket.SOL_SOCKET, 62)) # SO_BINDTOIFINDEX`)
	newLab(t).Run(code...).Prints("0")
	inModes(t, wholeModes(), func(t *testing.T, ks []string) {
		l := newLab(t)
		if l.Run(join(ks, code...)...).Prints("1"); !strings.Contains(fmt.Sprint(records(l)), "op:listen") {
			t.Error("the log has no listener")
		}
	})
}

func TestAProgramCannotTellWhoAcceptedItsConnection(t *testing.T) {
	inModes(t, wholeModes(), func(t *testing.T, ks []string) {
		same(t, ks, python(`
s = socket.create_server(("127.0.0.1", 0)); address = s.getsockname(); accept = lambda flags=0: call(nr(288, 242), s.fileno(), 0, 0, flags)
def client(): c = socket.create_connection(address); c.send(b"sent and closed"); c.close()
client(); print(s.accept()[0].recv(99))
c = socket.create_connection(address); print(s.accept()[1] == c.getsockname())
threading.Timer(0.1, client).start(); fd = accept(socket.SOCK_NONBLOCK); print(os.get_blocking(fd), os.get_inheritable(fd))
signal.signal(signal.SIGALRM, lambda *_: 0); signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05); print(outcome(accept))
signal.siginterrupt(signal.SIGALRM, False); threading.Timer(0.2, client).start(); print(outcome(accept)); signal.setitimer(signal.ITIMER_REAL, 0)
s.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("QQ", 0, 50000)); print(outcome(accept))
s.setblocking(False); print(outcome(accept), outcome(socket.socket().accept), outcome(call, nr(288, 242), 1, 0, 0, 0))
s.close(); print(outcome(socket.create_connection, address), outcome(socket.create_server, address))`)...).
			Prints("b'sent and closed'\nTrue\nFalse True\nEINTR\nok\nEAGAIN\nEAGAIN EINVAL ENOTSOCK\nECONNREFUSED ok\n")
	})
}

func TestAUDPSocketCanBeMadeAndBoundButIsMute(t *testing.T) {
	code := python(`
import select
inner = """import select, socket, sys
s = socket.socket(type=socket.SOCK_DGRAM); s.setsockopt(socket.SOL_IP, 49, 0); s.setsockopt(socket.SOL_IP, socket.IP_MULTICAST_TTL, 1) # as Java does
s.bind(("0.0.0.0", 0)); print(s.getsockname()[1], flush=True); input(); print(bool(select.select([s], [], [], 0)[0]), flush=True)"""
run = subprocess.Popen(sys.argv[1:] + ["python3", "-c", inner], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", int(run.stdout.readline()))); print("received", run.communicate("\n")[0])`)
	newLab(t).Run(code...).Prints("received True")
	inModes(t, wholeModes(), func(t *testing.T, ks []string) {
		newLab(t).Run(join(code, ks...)...).Exit(0).NoAlarm().Prints("received False")
	})
}
