//go:build field

package lab

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"ksupervise/tests/harness"
)

// onPath puts a directory first on the user's PATH.
func (m *machine) onPath(dir string) {
	m.Env = append(m.Env, "PATH="+dir+":"+harness.Bin("")+":/usr/bin:/bin")
}

func withGo(m *machine) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	harness.Must(m.T, err)
	m.onPath(strings.TrimSpace(string(root)) + "/bin")
}

// withConda activates a copy, in home, of the environment that scripts/setup made.
func withConda(m *machine) {
	prefix := filepath.Dir(m.Write(m.H+"/micromamba/envs/.keep", "")) + "/lab"
	const script = `cp -al "$1" "$2" || { rm -rf "$2" && cp -a "$1" "$2"; }`
	if output, err := exec.Command("sh", "-c", script, "sh", harness.Repo("tests/field/lab/.conda"), prefix).CombinedOutput(); err != nil {
		m.T.Fatalf("run scripts/setup field: %s", output)
	}
	m.onPath(prefix + "/bin")
	m.Env = append(m.Env, "CONDA_PREFIX="+prefix, "OPENSSL_CONF=/dev/null") // the copy still has the original's path built in
}

// withMicromamba leaves the environment inactive, for micromamba to enter.
func withMicromamba(m *machine) {
	withConda(m)
	micromamba, err := exec.LookPath("micromamba")
	harness.Must(m.T, err)
	content, err := os.ReadFile(micromamba)
	harness.Must(m.T, err)
	harness.Must(m.T, os.Chmod(m.Write(m.H+"/.local/bin/micromamba", string(content)), 0o755))
	m.onPath(m.H + "/.local/bin")
	m.Env = append(m.Env, "CONDA_PREFIX=", "MAMBA_ROOT_PREFIX="+m.H+"/micromamba")
}

// withPlaywright installs Playwright in the workspace, as a project has it.
func withPlaywright(m *machine) {
	withMirror(m)
	m.Run("sh", "-ec", `mkdir node_modules; cp -R "$0" node_modules`, harness.Node(m.T, "node_modules/playwright-core")).Exit(0)
}

// withDisplay listens where a workstation's X server does, and hangs up on every client.
func withDisplay(m *machine) {
	listener, err := net.Listen("unix", "@/tmp/.X11-unix/X7")
	harness.Must(m.T, err)
	m.T.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			_, _ = client.Read(make([]byte, 1024))
			_ = client.Close()
		}
	}()
}

// withAgent runs an ssh-agent that holds one key.
func withAgent(m *machine) {
	m.Env = append(m.Env, "SSH_AUTH_SOCK="+m.O+"/agent")
	agent := m.Command("ssh-agent", "-D", "-a", m.O+"/agent")
	harness.Must(m.T, agent.Start())
	m.T.Cleanup(func() { _, _ = agent.Process.Kill(), agent.Wait() })
	m.Sh(`ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519`).Exit(0)
	harness.Eventually(m.T, "the agent takes the key", func() bool { return m.Sh(`ssh-add ~/.ssh/id_ed25519`).Code == 0 })
}

const mirror = "mirror.lab.test"

// networkCard gives a new network namespace an address beside loopback, on a link that leads nowhere.
const networkCard = `ip link add eth0 type veth peer name eth1; ip address add 192.0.2.1/24 dev eth0; for i in lo eth0 eth1; do ip link set $i up; done
	`

// withMirror runs a web server at $MIRROR, outside the tree, for as long as each job. Its name is in an /etc/hosts that only the job sees.
func withMirror(m *machine) {
	m.Env = append(m.Env, "MIRROR=http://"+mirror+":8080")
	m.Write(m.O+"/hosts", "127.0.0.1 localhost\n192.0.2.1 "+mirror+"\n")
	m.Write(m.O+"/site/index.html", "steel 210 GPa")
	m.inNamespaces(networkCard + `mount --bind $O/hosts /etc/hosts
		python3 -m http.server -b 192.0.2.1 -d $O/site 8080 >/dev/null 2>&1 &
		trap "kill $!" EXIT; until curl -so /dev/null $MIRROR; do sleep 0.1; done`)
}

// inNamespaces has each job run with a network and mounts of its own, which a script first sets up. The job gets none of the script's privileges.
func (m *machine) inNamespaces(script string) {
	user := strings.TrimSpace(m.Sh(`echo --map-user=$(id -u) --map-group=$(id -g)`).Stdout)
	m.prefix = []string{"unshare", "--map-root-user", "--net", "--mount", "sh", "-ec", script + "\nunshare " + user + ` "$@"`, "sh"}
}
