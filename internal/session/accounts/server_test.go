package accounts

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func request(kind uint32, key string) []byte { return reply([]uint32{version, kind, size(key)}, key) }

// Whatever a command sends, the reply is well formed, and tells only of the entry that was asked for.
func FuzzAnswer(f *testing.F) {
	s := &Server{
		users:  parse([]byte("ada:x:7:8:Ada:/home/ada:/bin/sh\nodd:x:no:-1:::\n"), passwdFields),
		groups: parse([]byte("lab:x:8:ada,,odd\n"), groupFields),
	}
	for _, seed := range [][]byte{
		request(userByName, "ada"), request(userByID, "7"), request(userByName, "odd"), request(groupByName, "lab"), request(groupByID, "9"), request(14, "host"),
		request(userByName, "ada")[:13], reply([]uint32{version, userByName, 1 << 31}), reply([]uint32{3, 0, 0}), nil,
	} {
		f.Add(seed)
	}
	if !bytes.Contains(s.answer(bytes.NewReader(request(userByID, "7"))), []byte("/home/ada\x00")) {
		f.Fatal("a known user is not found")
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		got := s.answer(bytes.NewReader(sent))
		if got == nil {
			return
		}
		if len(got) < 24 || binary.NativeEndian.Uint32(got) != version {
			t.Fatalf("a malformed reply: %q", got)
		}
		key := string(bytes.TrimSuffix(sent[12:12+binary.NativeEndian.Uint32(sent[8:])], []byte{0}))
		if known := map[string]bool{"ada": true, "7": true, "odd": true, "no": true, "lab": true, "8": true}; binary.NativeEndian.Uint32(got[4:]) != 0 && !known[key] {
			t.Fatalf("%q was found: %q", key, got)
		}
	})
}
