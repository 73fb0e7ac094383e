package collector

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/serial"
)

// A numbering gives the runs of one host their serial numbers, whoever makes them.
//
// A kill at any moment must neither skip a number nor give one twice. So a log is begun under the name "starting",
// then the counter is raised, and then the log gets its name. The next collector finishes or undoes that.
type numbering struct {
	mu       sync.Mutex
	counter  serial.Counter
	file     *os.File // of the counter
	starting string
}

func (s *Server) openNumbering() (*numbering, error) {
	n := &numbering{starting: filepath.Join(s.hostDir(), "starting")}
	key, dir := audit.Fingerprint(s.Key()), filepath.Join(s.Dir, serial.DirName)
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return nil, err
	}
	var err error
	if n.file, err = os.OpenFile(filepath.Join(dir, fmt.Sprintf("%s-%.4x", s.host, []byte(s.Key()))), os.O_RDWR|os.O_CREATE, fileMode); err != nil {
		return nil, err
	}
	text, err := io.ReadAll(n.file)
	if err != nil {
		return nil, err
	} else if json.Unmarshal(text, &n.counter) != nil {
		n.counter = serial.Counter{Serial: audit.Serial{Series: audit.Text(rand.Text()[:16]), Dir: audit.Text(s.Dir)}, Key: key, Host: audit.Text(s.host)}
	}
	var start audit.Record
	if text, _ := os.ReadFile(n.starting); json.Unmarshal(text, &start) == nil && start.Serial == n.counter.Serial && start.UID != nil {
		return n, os.Rename(n.starting, filepath.Join(s.hostDir(), fmt.Sprint(*start.UID), audit.FileName(start.Time, string(start.Run))))
	}
	return n, nil
}

// begin makes the log at path, with the line that firstLine gives for the next number.
func (n *numbering) begin(path string, firstLine func(audit.Serial) ([]byte, error)) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	next := n.counter
	next.Number++
	line, err := firstLine(next.Serial)
	if err != nil {
		return err
	} else if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return err
	} else if err := os.WriteFile(n.starting, line, fileMode); err != nil {
		return err
	}
	if err = n.write(next); err == nil {
		err = os.Rename(n.starting, path)
	}
	if err != nil {
		_ = errors.Join(n.write(n.counter), os.Remove(n.starting)) // if this fails too, the next run mends it
		return err
	}
	n.counter = next
	return nil
}

// write overwrites the counter in one call. The blank at its end covers the digit that a number may lose.
func (n *numbering) write(c serial.Counter) error {
	text, err := json.Marshal(c)
	if err == nil {
		_, err = n.file.WriteAt(append(text, " \n"...), 0)
	}
	return err
}
