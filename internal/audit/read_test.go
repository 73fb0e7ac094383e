package audit_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/tests/harness"
)

// sealedLog returns the lines of a log with checkpoints, each with its newline.
func sealedLog(t testing.TB) ([]string, audit.Trust) {
	l := audittest.Start(t)
	for i := range 3 {
		id := fmt.Sprint(i)
		l.Add(audittest.Call("start", "mesh", id), audittest.Read("/w/in"+id), audittest.Change("create", "/w/out"+id), audittest.Refusal("/o/"+id), audittest.Call("end", "mesh", id))
	}
	text, err := os.ReadFile(l.Seal(0).Path())
	harness.Must(t, err)
	return slices.Collect(strings.Lines(string(text))), l.Trust
}

// verify demands the same verdict whether or not the records are decoded.
func verify(t testing.TB, trust audit.Trust, lines ...string) audit.Verdict {
	t.Helper()
	text := strings.Join(lines, "")
	quick, err := audit.Read(strings.NewReader(text), trust, nil)
	harness.Must(t, err)
	full, err := audit.Read(strings.NewReader(text), trust, func(*audit.Record) error { return nil })
	harness.Must(t, err)
	if quick.Result != full.Result && quick.ExitStatus() != 3 {
		t.Fatalf("verifying gives %+v, reading %+v", quick, full)
	}
	return quick
}

var (
	seqMember  = regexp.MustCompile(`^\{"seq":\d+`)
	prevMember = regexp.MustCompile(`"prev":"\w+"`)
	keyMember  = regexp.MustCompile(`"key":"[^"]+"`)
)

// rechain mends numbers and hashes as a forger would, and with a key also the signatures.
func rechain(lines []string, key ed25519.PrivateKey) []string {
	lines, prev := slices.Clone(lines), audit.Text(strings.Repeat("0", 64))
	for i, line := range lines {
		line = seqMember.ReplaceAllString(line, fmt.Sprintf(`{"seq":%d`, i+1))
		line = prevMember.ReplaceAllString(line, `"prev":"`+string(prev)+`"`)
		if signed, _, ok := strings.Cut(line, `,"sig":"`); ok && key != nil {
			signed = keyMember.ReplaceAllString(signed, `"key":"`+base64.StdEncoding.EncodeToString(audit.PublicKey(key))+`"`)
			line = signed + `,"sig":"` + base64.StdEncoding.EncodeToString(ed25519.Sign(key, []byte(signed))) + "\"}\n"
		}
		lines[i], prev = line, hashOf([]byte(strings.TrimSuffix(line, "\n")))
	}
	return lines
}

func TestEveryTamperingIsCaught(t *testing.T) {
	lines, trust := sealedLog(t)
	if v := verify(t, trust, rechain(lines, nil)...); v.Result != audit.Intact {
		t.Fatalf("untouched: %+v", v)
	}
	random, last := rand.New(rand.NewPCG(1, 2)), len(lines)-1
	forger := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	for round := range 1000 {
		changed := slices.Clone(lines)
		i, j := random.IntN(last), random.IntN(last)
		switch round % 5 {
		case 0: // flip
			i = random.IntN(last + 1)
			line := []byte(lines[i])
			line[random.IntN(len(line)-1)] ^= 1 << random.IntN(8)
			changed[i] = string(line)
		case 1: // drop
			changed = slices.Delete(changed, i, i+1)
		case 2: // swap
			changed[i], changed[i+1+j%(last-i)] = changed[i+1+j%(last-i)], changed[i]
		case 3: // insert
			changed = slices.Insert(changed, i, lines[j])
		case 4: // edit
			changed[i] = strings.Replace(lines[i], `"time":"2`, `"time":"1`, 1)
		}
		v := verify(t, trust, changed...)
		if v.ExitStatus() != 1 || v.Result == audit.Altered && (v.Line < int64(i) || v.Line > int64(i)+2) {
			t.Fatalf("round %d changed line %d: %+v", round, i+1, v)
		}
		if mended := rechain(changed, nil); !slices.Equal(mended, lines) && round%5 != 0 {
			if v := verify(t, trust, mended...); v.ExitStatus() != 1 {
				t.Fatalf("round %d, re-chained: %+v", round, v)
			}
			if v := verify(t, trust, rechain(changed, forger)...); v.ExitStatus() != 1 {
				t.Fatalf("round %d, signed again: %+v", round, v)
			}
		}
	}
}

// No later line covers the last one.
func TestEveryBitOfTheSealCounts(t *testing.T) {
	l := audittest.Start(t).Seal(0)
	text, err := os.ReadFile(l.Path())
	harness.Must(t, err)
	for bit := (bytes.IndexByte(text, '\n') + 1) * 8; bit < len(text)*8; bit++ {
		changed := slices.Clone(text)
		changed[bit/8] ^= 1 << (bit % 8)
		if v, _ := audit.Read(bytes.NewReader(changed), l.Trust, nil); v.Result == audit.Intact {
			t.Fatalf("intact: %s", changed)
		}
	}
}

func TestLogCutAnywhereIsUnsealed(t *testing.T) {
	lines, trust := sealedLog(t)
	text := strings.Join(lines, "")
	for n := len(text) - 1; n >= 0; n -= 1 + n/150 {
		if v := verify(t, trust, text[:n]); v.ExitStatus() != 3 || v.Torn != (n > 0 && text[n-1] != '\n') {
			t.Fatalf("cut at %d: %+v", n, v)
		}
	}
}

func TestVerdicts(t *testing.T) {
	lines, trust := sealedLog(t)
	text, head := strings.Join(lines, ""), string(hashOf([]byte(strings.TrimSpace(lines[6]))))
	withoutSignatures := slices.DeleteFunc(slices.Clone(lines[1:]), func(line string) bool { return strings.Contains(line, `"sig"`) })
	for name, c := range map[string]struct {
		text   string
		trust  audit.Trust
		result audit.Integrity
		says   string
	}{
		"no key is trusted":  {text, audit.Trust{}, audit.Untrusted, "--key"},
		"edited":             {strings.Replace(text, "/o/0", "/o/9", 1), trust, audit.Altered, "line 5: "},
		"appended":           {text + lines[1], trust, audit.Altered, "follows the end"},
		"appended, torn":     {text + "x", trust, audit.Altered, "follows the end"},
		"blank line":         {text + "\n", trust, audit.Altered, "it is blank"},
		"no signatures":      {strings.Join(rechain(append(lines[:1:1], withoutSignatures...), nil), ""), trust, audit.Unsealed, "; 1 of "},
		"zeros at the end":   {lines[0] + "\x00\x00\x00", trust, audit.Unsealed, "torn"},
		"saved on Windows":   {"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), trust, audit.Intact, "CRLF"},
		"known head":         {text, audit.Trust{Keys: trust.Keys, Head: head}, audit.Intact, "sealed"},
		"cut before a head":  {strings.Join(lines[:5], ""), audit.Trust{Keys: trust.Keys, Head: head}, audit.Altered, "cut or rewritten"},
		"empty":              {"", trust, audit.Unsealed, "no whole record"},
		"prose":              {"Dear reviewer,\nall\nis\nwell.\n", trust, audit.Unreadable, "not a ksupervise audit log"},
		"other JSON":         {`{"seq":1}`, trust, audit.Unreadable, "not a ksupervise audit log"},
		"newer format":       {strings.Replace(text, `"format":1`, `"format":2`, 1), trust, audit.Unreadable, "format 2"},
		"over-long line":     {lines[0] + strings.Repeat("x", 5<<20), trust, audit.Altered, "line 2: it is longer than 4 MiB"},
		"one over-long line": {strings.Repeat("x", 5<<20), trust, audit.Unreadable, "longer than 4 MiB"},
	} {
		if v := verify(t, c.trust, c.text); v.Result != c.result || !strings.Contains(v.Explanation(), c.says) {
			t.Errorf("%s: %s: %s", name, v.Result, v.Explanation())
		}
	}
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	t.Chdir(t.TempDir())
	key, _, err := audit.MakeKey("key")
	harness.Must(t, err)
	public := audit.PublicPEM(audit.PublicKey(key))
	harness.Must(t, os.WriteFile("team.pem", []byte("\ufeff"+strings.ReplaceAll(public+"\nthe same again:\n"+public, "\n", "\r\n")), 0o644))
	keys, err := audit.TrustedKeys([]string{"team.pem", "key"})
	if err != nil || len(keys) != 3 || !keys[0].Equal(keys[2]) || !keys[1].Equal(keys[2]) {
		t.Errorf("%v, %v", keys, err)
	}
	harness.Must(t, os.WriteFile("huge.pem", []byte(public+strings.Repeat("\n", 1<<20)), 0o644))
	if _, err := audit.TrustedKeys([]string{"huge.pem"}); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("a key file past the limit: %v", err)
	}
}

func hashOf(content []byte) audit.Text { return audit.Text(fmt.Sprintf("%x", sha256.Sum256(content))) }
