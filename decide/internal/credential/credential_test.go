package credential

import "testing"

func TestWhatCountsAsACredentialInText(t *testing.T) {
	for text, want := range map[string]bool{
		"password = hunter2": true, "DB_PASSWORD='hunter2'": true, `{"api_key": "abc"}`: true, "<password>hunter2</password>": true,
		"//registry.lab.test/:_authToken=abc": true, "  oauth_token: abc\r\n": true, "x\nbindpw hunter2\n": true, "# password=old": true,
		"index-url = https://me:pw@lab.test/simple": true, "-----BEGIN OPENSSH PRIVATE KEY-----": true, `token <- "abc"`: true,
		`<property name="password" value="hunter2"/>`: true, "GITHUB_PAT_TOKEN=abc": true,

		"": false, "# Ask for a password first": false, "use_tokens = true": false, "password =\nname = x": false, "password = ${PASSWORD}": false,
		"token_file: /etc/x": false, "https://lab.test/a@b": false, `<prop name="Password" type="string">`: false, "#password prompt\n": false,
	} {
		if InText([]byte(text)) != want {
			t.Errorf("%q: %v", text, !want)
		}
	}
}

func TestWhatANameSuggests(t *testing.T) {
	for name, want := range map[string]bool{
		"/a/id_ed25519": true, "server.key": true, "auth.json": true, ".netrc": true, "token": true, "htpasswd": true, "private-keys-v1.d": true,
		"keyboard": false, "request-key.conf": false, "authors": false, "tokenizer.json": false, "Renviron": false, "/secret/notes": false,
	} {
		if Suggests(name) != want {
			t.Errorf("%s: %v", name, !want)
		}
	}
}
