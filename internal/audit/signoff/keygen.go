package signoff

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/system"
)

var errNoKeygen = errors.New("sign-offs need ssh-keygen, of OpenSSH 8.7 or later (the package openssh-client)")

// keygenCommand takes the system's ssh-keygen, never one that a run may have put on PATH. It passes on what agents, tokens and prompts need.
func keygenCommand(args ...string) *exec.Cmd {
	pass := []string{"HOME", "SSH_AUTH_SOCK", "SSH_SK_PROVIDER", "SSH_ASKPASS", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"}
	cmd := system.Command(context.Background(), pass, "ssh-keygen", args...)
	cmd.Dir = "" // a key's path may be relative
	return cmd
}

// keygen runs ssh-keygen and returns what it printed. The program finds files as /dev/fd/3 and so on.
func keygen(cmd *exec.Cmd, files ...[]byte) (string, error) {
	for _, content := range files {
		fd, err := unix.MemfdCreate("sign-off", unix.MFD_CLOEXEC)
		if err != nil {
			return "", err
		}
		file := os.NewFile(uintptr(fd), "sign-off")
		defer file.Close()
		if _, err := file.WriteAt(content, 0); err != nil {
			return "", err
		}
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	var complaints bytes.Buffer
	if cmd.Stderr == nil {
		cmd.Stderr = &complaints
	}
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errNoKeygen
	} else if err != nil && complaints.Len() > 0 {
		return "", fmt.Errorf("ssh-keygen says: %s", diag.Printable(strings.Join(strings.Fields(complaints.String()), " ")))
	} else if err != nil {
		return "", fmt.Errorf("ssh-keygen failed: %w", err)
	}
	return string(out), nil
}

// keyFingerprint needs no passphrase.
func keyFingerprint(keyFile string) (string, error) {
	out, err := keygen(keygenCommand("-l", "-E", "sha256", "-f", keyFile))
	if words := strings.Fields(out); len(words) > 1 {
		return words[1], nil
	}
	return "", fmt.Errorf("cannot read the SSH key %s: %w", keyFile, err)
}

// signFile writes the signature of the file at path to path.sig.
func (k *Key) signFile(path string) error {
	cmd := keygenCommand("-q", "-Y", "sign", "-n", Namespace, "-f", k.File, path)
	if k.Passphrase == nil {
		cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr // it may ask for a passphrase, or for a touch of the token
	} else {
		// Without a terminal it reads the passphrase from its standard input.
		cmd.Stdin, cmd.SysProcAttr = strings.NewReader(*k.Passphrase+"\n"), &syscall.SysProcAttr{Setsid: true}
		cmd.Env = append(cmd.Env, "SSH_ASKPASS_REQUIRE=never")
	}
	_, err := keygen(cmd)
	return err
}

// verify checks that the signers allowed the statement's name that key, at the statement's time.
func (s *Signers) verify(statement *Statement, text, signature []byte) error {
	at := "verify-time=" + statement.Time.UTC().Format("20060102150405")
	cmd := keygenCommand("-Y", "verify", "-n", Namespace, "-f", "/dev/fd/3", "-s", "/dev/fd/4", "-I", string(statement.Name), "-O", at)
	cmd.Stdin, cmd.Env = bytes.NewReader(text), append(cmd.Env, "TZ=UTC")
	_, err := keygen(cmd, s.text, signature)
	return err
}

// readUpTo reads a regular file, or a pipe that the user has named.
func readUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("it is larger than %d KiB", limit>>10)
	}
	return text, err
}
