package query

import (
	"encoding/json"
	"reflect"
	"testing"

	"ksupervise/decide"
	"ksupervise/diag"
)

func TestANameThatIsNotUTF8Survives(t *testing.T) {
	for _, name := range []string{"plain", "caf\xe9", "\ufffd", "\ufffd41", "\xff\xfe\"\\", "é\xc3"} {
		want := Reply{Answer: decide.Answer{Resolved: name}, Events: []diag.Event{{Path: name, Argv: []string{name}, Grant: diag.Grant{Value: name}}}}
		text, err := Encode(want)
		var got Reply
		if err != nil || Decode(text, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q came back as %+v, %v", name, got, err)
		}
	}
}

// A program built with the first release's package inside speaks plain encoding/json.
func TestPlainJSONIsUnderstoodBothWays(t *testing.T) {
	want := Request{Op: Report, Path: []byte("p"), Event: diag.Event{Code: diag.PathDenied, Path: "/é", Write: true}}
	text, _ := json.Marshal(want)
	var got Request
	if err := Decode(text, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	text, _ = Encode(Reply{Policy: &decide.Policy{Workspace: "/é"}, Mark: 3})
	var reply Reply
	if err := json.Unmarshal(text, &reply); err != nil || reply.Policy.Workspace != "/é" || reply.Mark != 3 {
		t.Errorf("got %+v, %v", reply, err)
	}
}
