package standin

import (
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func FuzzQuery(f *testing.F) {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName("Licence.lab."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	whole, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	if host := HostInQuery(whole); host != "licence.lab" {
		f.Errorf("got %q", host)
	}
	f.Add(whole)
	f.Add(whole[:14])
	f.Add(append(whole[:12:12], 0xc0, 12, 0, 1, 0, 1)) // a name that points to itself
	f.Fuzz(func(t *testing.T, message []byte) {
		if query, ok := parseQuery(message); ok {
			reply := answer(query, []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.IPv6Loopback()})
			if packed, err := reply.Pack(); len(hostOf(query)) > 255 || err == nil && len(packed) > 512 {
				t.Errorf("%q gives an answer of %d bytes", hostOf(query), len(packed))
			}
		}
	})
}

func FuzzProxyRequest(f *testing.F) {
	for line, want := range map[string]string{
		"CONNECT mirror.test:443 HTTP/1.1\r\n": "mirror.test", "GET http://u:secret@[::1]/x?y HTTP/1.1": "::1", "GET /x HTTP/1.1": "", "CONNECT a:99999": "",
	} {
		if host, _, ok := parseRequestLine(line); ok != (want != "") || ok && host != want {
			f.Errorf("%q: got %q, %v", line, host, ok)
		}
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if host, _, ok := parseRequestLine(line); ok && (host == "" || strings.ContainsAny(host, "\r\n")) {
			t.Errorf("%q names %q", line, host)
		}
	})
}
