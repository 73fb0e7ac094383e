package sockets

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"ksupervise/supervisor/internal/proc"
	"ksupervise/supervisor/internal/recent"
)

// A Registry is what the supervisor remembers of the tree's sockets, by inode. It holds
// no descriptor, which would keep a closed port open. It is safe for concurrent use.
type Registry struct {
	// Datagram has the sockets that were asked for as UDP. Forgetting one only changes an explanation.
	Datagram recent.Map[uint64, bool]
	// Bound has the addresses that TCP sockets were bound to.
	Bound recent.Map[uint64, netip.AddrPort]
	// Ports has the ports on which the tree has listened.
	Ports recent.Map[uint16, bool]

	answers recent.Map[route, bool] // see TCPOwner

	mu        sync.Mutex      // guards the fields below
	listening map[uint64]bool // true if seen since the last clean-up
	listens   int
}

// AddListener notes a socket as the tree's, before it starts to listen. Now and
// then it forgets those that have had their turn to start and are gone.
func (r *Registry) AddListener(inode uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listening == nil {
		r.listening = map[uint64]bool{}
	}
	r.listening[inode] = true
	if r.listens++; r.listens%4096 != 0 {
		return
	}
	tcp, tcpErr := tcpListeners()
	local, localErr := unixListeners()
	if tcpErr != nil || localErr != nil {
		return
	}
	for _, l := range slices.Concat(tcp, local) {
		if _, ours := r.listening[l.inode]; ours {
			r.listening[l.inode] = true
		}
	}
	for inode, fresh := range r.listening {
		if r.listening[inode] = false; !fresh {
			delete(r.listening, inode)
		}
	}
}

// An Owner says who would answer a connection.
type Owner int

// The owners.
const (
	Outsider   Owner = iota // or it cannot be told
	Nobody                  // nothing listens there
	Tree                    // the tree, and nobody else
	Redirected              // the tree listens there, but the firewall sends the connection elsewhere
)

// owner says whose the matching listeners are, and returns one of them. All must be
// the tree's: with SO_REUSEPORT an outsider can share a port.
func (r *Registry) owner(list func() ([]listener, error), matches func(listener) bool) (owner Owner, inode uint64) {
	listeners, err := list()
	if err != nil {
		return Outsider, 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	owner = Nobody
	for _, l := range listeners {
		if matches(l) {
			if _, ours := r.listening[l.inode]; !ours {
				return Outsider, 0
			}
			owner, inode = Tree, l.inode
		}
	}
	return owner, inode
}

// A route is the way to one listener by one address.
type route struct {
	to       netip.AddrPort
	listener uint64
}

// TCPOwner says who would answer a connection to a loopback address. For the first
// connection to each listener of the tree it tries the way there, which may take a moment.
func (r *Registry) TCPOwner(to netip.AddrPort) Owner {
	find := func() (Owner, uint64) {
		return r.owner(tcpListeners, func(l listener) bool {
			on := l.on.Addr()
			return l.on.Port() == to.Port() && (on == to.Addr() || on.IsUnspecified() && (on.Is6() || to.Addr().Is4()))
		})
	}
	owner, inode := find()
	if owner != Tree || r.answers.Get(route{to, inode}) {
		return owner
	}
	if owner = whoAnswers(to); owner == Tree {
		r.answers.Put(route{to, inode}, true)
	} else if now, _ := find(); now == Nobody { // it was closed meanwhile
		return Nobody
	}
	return owner
}

// AbstractOwner says who listens on the abstract socket @NAME.
func (r *Registry) AbstractOwner(name string) Owner {
	owner, _ := r.owner(unixListeners, func(l listener) bool { return l.abstract == name })
	return owner
}

// FileOwner says who listens on the socket file that our descriptor fd holds, which the thread tid named.
func (r *Registry) FileOwner(fd int, stat *unix.Stat_t, tid int) Owner {
	file := socketFile{stat.Dev, uint32(stat.Ino)}
	mount := proc.DescriptorInfo(os.Getpid(), fd).Text("mnt_id")
	for _, table := range []string{"/proc/self/mountinfo", proc.Path(tid, "mountinfo")} {
		if _, line, found := strings.Cut("\n"+proc.Read(table), "\n"+mount+" "); found {
			var parent, major, minor uint32
			if _, err := fmt.Sscanf(line, "%d %d:%d", &parent, &major, &minor); err == nil {
				file.device = unix.Mkdev(major, minor)
			}
			break
		}
	}
	owner, _ := r.owner(unixListeners, func(l listener) bool { return l.file == file })
	return owner
}
