package complete

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"

	"ksupervise/internal/audit"
)

// maxLine is far more than a message of ours takes, however it is exported. Longer lines are passed over.
const maxLine = 256 << 10

// A Witness is what a syslog daemon or the journal was told of runs.
type Witness struct {
	runs map[audit.Text]*witnessedRun
}

type witnessedRun struct {
	log   audit.Text
	heads map[int64][]audit.Text // the hashes of signed records, by their number
}

// ReadWitness reads syslog files, plain or gzipped, or the output of journalctl in its short, cat, export or json form.
func ReadWitness(files []string) (*Witness, error) {
	w := &Witness{runs: map[audit.Text]*witnessedRun{}}
	for _, name := range files {
		file, err := os.Open(name)
		if err == nil {
			err = w.read(file)
			_ = file.Close()
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the witness %s: %w", name, audit.Cause(err))
		}
	}
	return w, nil
}

func (w *Witness) read(from io.Reader) error {
	in := bufio.NewReaderSize(from, maxLine)
	start, _ := in.Peek(64) // a short file is read whole below
	if bytes.HasPrefix(start, []byte("\x1f\x8b")) {
		plain, err := gzip.NewReader(in)
		if err != nil {
			return err
		}
		in = bufio.NewReaderSize(plain, maxLine)
		start, _ = in.Peek(64)
	}
	// After a crash, a syslog file can begin with zeros.
	if bytes.ContainsFunc(bytes.TrimLeft(start, "\x00"), func(r rune) bool { return r < '\t' }) || isPacked(start) {
		return errors.New("it is not text, nor gzip: unpack it, or print a journal with `journalctl -t ksupervise`")
	}
	for {
		line, err := in.ReadSlice('\n')
		if w.take(line); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// isPacked knows the first bytes of bzip2, xz, zstd, lz4, zip and a journal's own file.
func isPacked(start []byte) bool {
	return slices.ContainsFunc([]string{"BZh", "\xfd7zXZ", "\x28\xb5\x2f\xfd", "\x04\x22\x4d\x18", "PK\x03\x04", "LPKSHHRH"}, func(magic string) bool {
		return bytes.HasPrefix(start, []byte(magic))
	})
}

// take keeps the head in a line, if it has one.
func (w *Witness) take(line []byte) {
	const start = `{"run":"`
	if !bytes.Contains(line, []byte(start)) {
		var entry struct{ Message, Msg string } // as the journal and rsyslog name it in JSON
		if !bytes.Contains(line, []byte(`{\"run\":`)) || json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &entry) != nil {
			return
		}
		line = []byte(entry.Message + entry.Msg)
	}
	var m struct {
		Run, Head, Log audit.Text
		Seq            int64
	}
	i := bytes.Index(line, []byte(start))
	if i < 0 || json.NewDecoder(bytes.NewReader(line[i:])).Decode(&m) != nil || len(m.Head) != 64 || m.Seq < 1 {
		return
	}
	run := w.runs[m.Run]
	if run == nil {
		run = &witnessedRun{log: m.Log, heads: map[int64][]audit.Text{}}
		w.runs[m.Run] = run
	}
	if !slices.Contains(run.heads[m.Seq], m.Head) {
		run.heads[m.Seq] = append(run.heads[m.Seq], m.Head)
	}
}

// Read verifies a log and adds it. A log that lacks a head which the witness has is altered.
func (c *Check) Read(log string, trust audit.Trust) (audit.Verdict, error) {
	var first audit.Record
	var seen *witnessedRun
	hashes := map[int64]audit.Text{}
	enough := errors.New("enough")
	v, err := audit.ReadFile(log, trust, func(r *audit.Record) error {
		if r.Event == audit.RunStart {
			if first = *r; c.witness != nil {
				seen = c.witness.runs[r.Run]
			}
		}
		if seen == nil {
			return enough
		} else if first.Collected != nil { // syslog saw the run's own lines, not the collector's
			if seen.heads[r.Seq] != nil {
				hashes[r.Seq] = r.Sent
			}
		} else if seen.heads[r.Seq-1] != nil {
			hashes[r.Seq-1] = r.Prev
		}
		return nil
	})
	if errors.Is(err, enough) {
		v, err = audit.ReadFile(log, trust, nil) // several times as fast as decoding each record
	}
	if err != nil {
		return v, err
	}
	if seen != nil && v.ExitStatus() != 1 {
		if first.Collected == nil {
			hashes[v.Signed] = audit.Text(v.Head)
		}
		seen.compare(hashes, &v)
	}
	c.Add(&first.Start, first.Time, v)
	return v, nil
}

func (run *witnessedRun) compare(hashes map[int64]audit.Text, v *audit.Verdict) {
	for _, seq := range slices.Sorted(maps.Keys(run.heads)) {
		if seq > v.Signed {
			v.Result, v.Line, v.Problem = audit.Altered, v.Signed+1, fmt.Sprintf("the witness saw record %d signed, so the log was cut", seq)
			return
		} else if heads := run.heads[seq]; len(heads) > 1 || heads[0] != hashes[seq] {
			v.Result, v.Line, v.Problem = audit.Altered, seq, "the witness saw another hash for this record, so the log was rewritten"
			return
		}
	}
}

// compareWithWitness adds the witnessed runs that have no log, and reports whether the witness saw any run of these directories.
// A syslog also holds the runs of other directories. Those of a directory count if it is checked, or if one of its logs is here.
func (c *Check) compareWithWitness(r *Result) bool {
	dirs, unseen := map[audit.Text]bool{}, 0
	dirOf := func(run *witnessedRun) audit.Text { return audit.Text(path.Dir(string(run.log))) }
	for _, s := range c.series {
		dirs[s.dir] = true
	}
	for id := range c.present {
		if run := c.witness.runs[id]; run != nil {
			dirs[dirOf(run)] = true
		} else {
			unseen++
		}
	}
	seen, elsewhere := 0, 0
	for _, id := range slices.Sorted(maps.Keys(c.witness.runs)) {
		run := c.witness.runs[id]
		if dir := dirOf(run); c.present[id] {
			seen++
		} else if i := slices.IndexFunc(c.doubted, func(d doubted) bool { return d.run == id }); i >= 0 {
			seen++
			r.Problems = append(r.Problems, fmt.Sprintf("Run %s, which the witness saw, has a log that is %s.", id, c.doubted[i].result))
		} else if (dirs[dir] || c.covers(dir)) && path.Ext(string(run.log)) == ".jsonl" {
			seen++
			text := fmt.Sprintf("Run %s is missing: the witness saw it write %s, and no log here is that run's.", id, run.log)
			r.Missing, r.Problems = append(r.Missing, Gap{Run: id, Dir: dir, Text: text}), append(r.Problems, text)
		} else {
			elsewhere++
		}
	}
	if seen == 0 {
		r.Problems = append(r.Problems, "The witness has no message from any of these runs: is it the right file, and did they have --audit-syslog?")
	} else if unseen > 0 {
		r.Limits = append(r.Limits, fmt.Sprintf("The witness has no message from %d of these runs, so it cannot vouch for them.", unseen))
	}
	if elsewhere > 0 {
		r.Limits = append(r.Limits, fmt.Sprintf("The witness also saw runs that logged to other places (%d). They were not looked for.", elsewhere))
	}
	return seen > 0
}
