package files

import (
	"os"
	"testing"
)

func TestUnder(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/a", "/a"}: true, {"/a/b", "/a"}: true, {"/a", "/"}: true, {"/ab", "/a"}: false, {"/a", "/a/b"}: false, {"/a", ""}: false, {"pipe:[1]", "/"}: false,
	} {
		if Under(pair[0], pair[1]) != want {
			t.Errorf("Under(%q, %q) is not %v", pair[0], pair[1], want)
		}
	}
}

func TestReplaceLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	if err := Replace(dir+"/f", []byte("new"), 0o640); err != nil {
		t.Fatal(err)
	}
	if content, _ := os.ReadFile(dir + "/f"); string(content) != "new" {
		t.Errorf("got %q", content)
	}
	if os.Mkdir(dir+"/d", 0o700) != nil || Replace(dir+"/d", nil, 0o600) == nil {
		t.Error("a directory was replaced")
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("left %v", entries)
	}
}
