package sandbox

import (
	"strings"
	"testing"

	"ksupervise/diag"
)

func TestExpand(t *testing.T) {
	for given, want := range map[string]string{
		"~": "/h", "~/a": "/h/a", "~a": "~a", "a/~": "a/~", "100%.step": "100%.step", "file.step": "file.step",
		"file:///a%20b": "/a b", "FILE://localhost/a": "/a", "file:/a": "/a", "file://other/a": "file://other/a",
	} {
		if got := expand(given, "/h"); got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

func TestARefusedURLLosesItsSecrets(t *testing.T) {
	for _, given := range []string{
		"https://me:secret#x@parts.invalid/a.step", "https://me:secret?/x@parts.invalid/a.step", "https://parts.invalid/a.step?to=me@secret",
		"https://me:secret@parts.invalid/a.step", "https://parts.invalid/a.step?token=secret", " https://parts.invalid/a.step#secret",
	} {
		if message := RefuseURL("url", given, "").Message; strings.Contains(message, "secret") || !strings.Contains(message, `"https://parts.invalid/a.step"`) {
			t.Errorf("%s: %s", given, message)
		}
	}
}

func TestBlame(t *testing.T) {
	events := []diag.Event{
		{Decision: diag.Probe, Path: "/o/rc"},
		{Decision: diag.Deny, Path: "/o/first"},
		{Decision: diag.Deny, Path: "/o/second", Given: "../second"},
	}
	for failure, want := range map[string]string{
		"ffmpeg failed.":                    "/o/first",
		"open ../second: permission denied": "/o/second",
		"There is no '/o/rc'.":              "/o/rc",
		"cannot read /o/rc.":                "/o/rc",
		"cannot read /w/o/rc or /o/rc.d":    "/o/first",
	} {
		if got := blame(events, failure); got == nil || got.Path != want {
			t.Errorf("%s: got %+v, want %s", failure, got, want)
		}
	}
	if got := blame(events[:1], "a syntax error"); got != nil {
		t.Errorf("blamed a mere search: %+v", got)
	}
}
