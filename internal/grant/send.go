package grant

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
)

// patience is how long a run may take to turn to a request.
const patience = time.Minute

// ErrStopped says that the run is stopped, as by Ctrl-Z. It takes the request when it goes on.
var ErrStopped = errors.New("the run is stopped")

// Running returns the user's runs on this host, oldest first. It removes what killed runs have left.
func Running(stateDir string) ([]Run, error) {
	entries, err := os.ReadDir(hostDir(stateDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var runs []Run
	for _, entry := range entries {
		run := Run{ID: entry.Name(), dir: filepath.Join(hostDir(stateDir), entry.Name())}
		if run.describe() != nil {
			continue // it is just starting or ending
		}
		if err := run.ring(""); err == nil {
			runs = append(runs, run)
		} else if errors.Is(err, unix.ENXIO) {
			_ = os.RemoveAll(run.dir)
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return a.Started.Compare(b.Started) })
	return runs, nil
}

func (r *Run) describe() error {
	var pid string
	info, err := load(r.dir+"/"+descriptionFile, new([]diag.Grant), &pid, &r.Workspace, &r.Command)
	if err == nil {
		r.Started = info.ModTime()
		r.PID, err = strconv.Atoi(pid)
	}
	return err
}

// ring writes text to the run's FIFO. It fails with ENXIO if the run is gone.
func (r *Run) ring(text string) error {
	bell, err := os.OpenFile(r.dir+"/"+bellFile, os.O_WRONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer bell.Close()
	_, err = bell.WriteString(text)
	return err
}

// Send gives the run a request, and waits for its answer.
func (r *Run) Send(request Request) (answer Answer, err error) {
	name := requestPrefix + rand.Text()
	file := filepath.Join(r.dir, name)
	if err = save(file, request.Grants, request.Reason, request.Login); err == nil {
		err = r.ring(name + "\n")
	}
	for start := time.Now(); err == nil; time.Sleep(5 * time.Millisecond) {
		if _, err := load(file+answerSuffix, &answer.Given, &answer.Failure); err == nil {
			return answer, os.Remove(file + answerSuffix)
		}
		if r.stopped() {
			return answer, ErrStopped
		}
		if time.Since(start) > patience && os.Remove(file) == nil {
			return answer, fmt.Errorf("the run %s does not answer; nothing was granted", r.ID)
		}
		err = r.ring("")
	}
	if errors.Is(err, unix.ENXIO) || errors.Is(err, fs.ErrNotExist) {
		return answer, fmt.Errorf("the run %s has ended", r.ID)
	}
	return answer, err
}

func (r *Run) stopped() bool {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(r.PID) + "/status")
	return strings.Contains(string(status), "\nState:\tT")
}
