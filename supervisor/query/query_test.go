package query

import (
	"reflect"
	"testing"

	"ksupervise/diag"
)

func TestANameThatIsNotUTF8Survives(t *testing.T) {
	for _, name := range []string{"plain", "caf\xe9", "\ufffd", "\ufffd41", "\xff\xfe\"\\", "é\xc3"} {
		want := Request{Op: name, Event: diag.Event{Path: name, Argv: []string{name}, Grant: diag.Grant{Value: name}}}
		text, err := Encode(want)
		var got Request
		if err != nil || Decode(text, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q came back as %+v, %v", name, got, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, request := range []Request{{Op: Policy}, {Op: Check, Path: []byte("p\xff"), Write: true}, {Op: Report, Event: diag.Event{Code: diag.PathDenied, Path: "caf\xe9"}}} {
		text, _ := Encode(request)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var first, second Request
		if Decode(text, &first) != nil {
			return
		}
		if again, err := Encode(first); err == nil && (Decode(again, &second) != nil || second.Op != first.Op || second.Event.Path != first.Event.Path) {
			t.Errorf("%+v came back as %+v", first, second)
		}
	})
}
