package supervisor

import (
	"net/netip"
	"time"

	"ksupervise/decide"
	"ksupervise/supervisor/internal/standin"
)

// Stage 5, act, for a connection to the dead proxy or to a DNS server. Refusing it at once would
// leave the log without the host that the program wants. So the socket is connected to a stand-in of
// our own, and the request that comes there is judged and recorded. Nothing leaves the machine.

// standIns counts the stand-ins that are at work. It is safe for concurrent use.
type standIns chan struct{}

const maxStandIns = 256

// wait lets the stand-ins record what a tree that has ended asked last. Its connections are closed, so that is quick.
func (s standIns) wait() {
	for deadline := time.Now().Add(5 * time.Second); len(s) > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

// standIn connects the socket to a stand-in. If that fails, or the program names no host there, unnamed is recorded.
func (a actor) standIn(r *resolved, unnamed ruling) reply {
	c, datagrams := r.call, r.socket.datagram
	record := func(d ruling) { _, _ = a.recorder.recordRuling(c, d) } // if that fails, the run ends
	select {
	case a.standIns <- struct{}{}:
	default:
		record(unnamed)
		return fail(unnamed.errno)
	}
	conn, err := standin.Accept(r.socket.copy, r.address)
	if err != nil {
		<-a.standIns
		record(unnamed)
		return fail(unnamed.errno)
	}
	j, isProxy := judge{a.world}, decide.IsDeadProxy(r.socket.to)
	lookUp := func(host string) []netip.Addr {
		addresses, d := j.lookUp(&c, host)
		record(d)
		return addresses
	}
	go func() {
		defer func() { <-a.standIns }()
		defer conn.Drop()
		defer func() {
			if recover() != nil { // the request is the tree's own bytes
				record(unnamed)
			}
		}()
		if !isProxy {
			if !conn.ServeDNS(datagrams, lookUp) {
				record(unnamed)
			}
		} else if host, port, ok := conn.ProxyRequest(); ok {
			record(j.proxyRequest(&c, host, port))
		} else {
			record(unnamed)
		}
	}()
	return reply{}
}
