package program

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
)

// elfWithLoaderAt returns the start of a program whose PT_INTERP lies at offset.
func elfWithLoaderAt(offset int) []byte {
	file := make([]byte, offset)
	copy(file, "\x7fELF\x02\x01")
	order := binary.LittleEndian
	order.PutUint64(file[32:], 64)
	order.PutUint16(file[56:], 2)
	order.PutUint32(file[120:], 3)
	order.PutUint64(file[128:], uint64(offset))
	order.PutUint64(file[152:], 11)
	return append(file, "/opt/ld.so\x00"...)
}

var samples = map[string]Start{
	"#!/bin/sh\necho":                  {"/bin/sh", true, ""},
	"#! /usr/bin/env  python3 -u \r\n": {"/usr/bin/env", true, "python3 -u \r"},
	"#!/bin/a\x00b c\n":                {"/bin/a", true, ""},
	"#!":                               {IsScript: true},
	"echo":                             {},
	"\x7fELF\x02\x01":                  {},
	string(elfWithLoaderAt(200)):       {Interpreter: "/opt/ld.so"},
	string(elfWithLoaderAt(50000)):     {Interpreter: "/opt/ld.so"},
}

func TestRead(t *testing.T) {
	for content, want := range samples {
		if got := read(strings.NewReader(content)); got != want {
			t.Errorf("%.40q: got %+v", content, got)
		}
	}
	if loader := Interpreter("/bin/sh"); !strings.Contains(loader, "/ld-") {
		t.Errorf("the loader of /bin/sh is %q", loader)
	}
}

func FuzzRead(f *testing.F) {
	for content := range samples {
		f.Add([]byte(content[:min(len(content), 300)]))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if name := read(bytes.NewReader(content)).Interpreter; !bytes.Contains(content, []byte(name)) || strings.ContainsRune(name, 0) {
			t.Errorf("got %q", name)
		}
	})
}
