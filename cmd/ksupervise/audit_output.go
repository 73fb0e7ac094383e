package main

import (
	"bufio"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"ksupervise/diag"
)

// An auditOutput is where an audit command prints. It escapes nothing: a log's
// strings are audit.Text, which does that itself. The command flushes out.
type auditOutput struct {
	asJSON bool
	out    *bufio.Writer
	stderr io.Writer
}

func (o *auditOutput) open(cmd *cobra.Command) {
	o.out, o.stderr = bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10), cmd.ErrOrStderr()
}

// print writes value as JSON or, without --json, the text.
func (o *auditOutput) print(value any, text func() string) error {
	if o.asJSON {
		lines := diag.NewEncoder(o.out)
		lines.SetEscapeHTML(false)
		return lines.Encode(value)
	}
	_, err := o.out.WriteString(text())
	return err
}

// say writes a line on stderr, after all that has been printed.
func (o *auditOutput) say(format string, args ...any) {
	_ = o.out.Flush() // a failure shows at the last flush
	fmt.Fprintf(o.stderr, format+"\n", args...)
}
