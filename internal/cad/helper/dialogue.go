package helper

import (
	"bufio"
	"context"
	"os"
	"time"

	"ksupervise/diag"
)

// A Dialogue is a running helper that is written to on stdin and answers on stdout.
type Dialogue struct {
	*Process
	*bufio.Reader
	program Program
	in, out *os.File
}

// Converse starts the program with pipes for its standard input and output.
func (p Program) Converse(ctx context.Context, job Job) (*Dialogue, error) {
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, p.explain(ctx, job, err, "")
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		in.Close()
		return nil, p.explain(ctx, job, err, "")
	}
	defer stdout.Close()
	job.Stdin, job.Stdout = stdin, stdout
	process, err := p.Start(ctx, job)
	if err != nil {
		in.Close()
		out.Close()
		return nil, err
	}
	return &Dialogue{process, bufio.NewReader(out), p, in, out}, nil
}

// Write writes to the program's standard input.
func (d *Dialogue) Write(p []byte) (int, error) { return d.in.Write(p) }

// Broken returns the reason why a read or a write failed: the program has ended.
func (d *Dialogue) Broken() error {
	d.in.Close()
	if err := d.Wait(); err != nil {
		return err
	}
	return diag.New(Failed, d.program.Name+" ended before it had answered.", "")
}

// grace is how long a program has to end by itself. An idle one takes a few milliseconds.
const grace = time.Second

// Close ends the program by closing its input, so that an audit log shows a clean
// exit. One that does not heed that is killed.
func (d *Dialogue) Close() {
	d.in.Close()
	defer time.AfterFunc(grace, d.cancel).Stop()
	<-d.done
	d.out.Close()
}
