package mask

import (
	"slices"
	"strings"
	"testing"
)

func TestSecretsAreMasked(t *testing.T) {
	for _, argv := range [][]string{
		{"x", "--token", "hunter2"}, {"x", "--access-code", "hunter2"}, {"x", "--API-Key=hunter2"}, {"x", "--password=two words hunter2"}, {"x", "-passphrase", "hunter2"},
		{"env", "AWS_SECRET_ACCESS_KEY=hunter2"}, {"env", "PGPASSWORD=hunter2"},
		{"git", "clone", "https://me:hunter2@git.example/r"}, {"git", "clone", "https://me:p@ss-hunter2@git.example/r"},
		{"git", "clone", "https://ghp_hunter2aaaaaaaaaaaaaaaaaaaa@git.example/r"},
		{"curl", "https://api.example/?access_token=hunter2&x=1"}, {"curl", "-H", "Authorization: Basic hunter2"},
		{"curl", "-u", "me:hunter2"}, {"curl", "--user=me:hunter2"}, {"curl", "-d", `{"password": "a hunter2"}`},
		{"sh", "-c", "TOKEN='a hunter2' run"}, {"sh", "-c", "run --secret hunter2 && ls"}, {"sh", "-c", "curl -u me:hunter2 x"},
		{"curl", "https://al:pa/hunter2@h/"}, {"curl", "https://hunter2@h/"}, {"curl", "-uAl:hunter2"}, {"curl", "--proxy-user", "al:hunter2"},
		{"env", "MYSQL_PWD=hunter2"}, {"sh", "-c", "curl --proxy-user al:hunter2 x"}, {"sh", "-c", "x -password hunter2"},
		{"python3", "-c", `password = "hunter2"`}, {"sh", "-c", "echo password: hunter2"},
	} {
		got, _ := Argv(argv)
		if line := strings.Join(got, " "); strings.Contains(line, "hunter2") || !strings.Contains(line, masked) || len(got) != len(argv) {
			t.Errorf("%q is logged as %q", argv, got)
		}
	}
}

func TestOrdinaryArgumentsAreKept(t *testing.T) {
	for _, argv := range [][]string{
		{"chromium", "--password-store=basic", "--use-mock-keychain", "--user-data-dir=/w/p"}, {"ffmpeg", "-pass", "2", "-force_key_frames", "0"},
		{"x", "--token-file", "t.txt"}, {"sort", "--key", "2"}, {"sort", "-u", "a.txt"}, {"docker", "-u", "1000:1000"},
		{"cat", "secret.txt", "/o/password"}, {"npx", "@scope/pkg@1.2", "http://127.0.0.1:80/a@b"}, {"x", ""},
		{"env", "PWD=/w", "OLDPWD=/"}, {"git", "clone", "ssh://git@h/r", "http://[::1]:80/a@b"}, {"sh", "-c", "ffmpeg -pass 2; TOKEN= rm x"},
	} {
		if got, _ := Argv(argv); !slices.Equal(got, argv) {
			t.Errorf("%q is logged as %q", argv, got)
		}
	}
}

// What a shell goes on to do must not vanish behind a secret.
func TestMaskingHidesNoCommand(t *testing.T) {
	for _, script := range []string{"TOKEN=abc rm -r data", "TOKEN=abc;rm -r data", "x --token abc|rm -r data"} {
		if got := Text(script); !strings.HasSuffix(got, "rm -r data") || strings.Contains(got, "abc") {
			t.Errorf("%q is logged as %q", script, got)
		}
	}
}

func TestLongCommandLineIsCutAndMarked(t *testing.T) {
	if kept, cut := Argv(slices.Repeat([]string{"123456789"}, 100000)); !cut || len(kept) > maxArgv/10+1 {
		t.Errorf("kept %d arguments, cut: %v", len(kept), cut)
	}
}

func TestLinesOfFiles(t *testing.T) {
	key := strings.Repeat("Zm9v", 16)
	for _, c := range []struct{ file, line, want string }{
		{"/w/.env", "DB=hunter2", "DB=***"},
		{"/w/.ENV.local", `export URL = "a b"`, "export URL = ***"},
		{"/w/prod.env", "# OLD=hunter2", "# OLD=***"},
		{"/w/.env", "# it was hunter2", "***"},
		{"/w/.env", "EMPTY=", "EMPTY="},
		{"/w/.env", "aHVudGVyMg==", "***"},
		{"/w/.env", "aHVudGVyMjI=", "***"},
		{"/w/.netrc", "machine m login l password p", "***"},
		{"/w/secrets.yaml", "  db: hunter2", "  db: ***"},
		{"/w/config.json", `  "token": "hunter2",`, `  "token": ***,`},
		{"/w/notes.txt", key, "***"},
		{"/w/sums", strings.Repeat("ab", 32), strings.Repeat("ab", 32)},
		{"/w/part.kcad.ts", "const width = 20", "const width = 20"},
	} {
		if got := Line(c.line, IsSecretFile(c.file)); got != c.want {
			t.Errorf("%s: %q gives %q, want %q", c.file, c.line, got, c.want)
		}
	}
}
