package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/sandbox"
)

// exitStatus is the error of a command that has printed all that it has to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// addJSONFlag gives a command the --json flag.
func addJSONFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print the result as JSON") }

// wantsJSON reports whether the command has a --json flag that is set.
func wantsJSON(cmd *cobra.Command) bool {
	set, _ := cmd.Flags().GetBool("json")
	return set
}

// printJSON writes value to stdout, indented by 2.
func printJSON(cmd *cobra.Command, value any) error {
	encoder := diag.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printJSONLine writes value to stdout on one line.
func printJSONLine(cmd *cobra.Command, value any) error {
	return diag.NewEncoder(cmd.OutOrStdout()).Encode(value)
}

// printLine writes one line to stdout. Nothing in it can act on the terminal.
func printLine(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.OutOrStdout(), diag.Printable(fmt.Sprintf(format, args...)))
}

// printDiagnostics writes diagnostics to stderr as text.
func printDiagnostics(cmd *cobra.Command, diagnostics []*diag.Diagnostic) {
	for _, d := range diagnostics {
		fmt.Fprint(cmd.ErrOrStderr(), d.Text())
	}
}

// progressLine returns a function that shows each text in place of the last one, if
// stderr is a terminal. The empty text clears the line.
func progressLine() func(text string) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func(string) {}
	}
	return func(text string) { fmt.Fprint(os.Stderr, "\r\x1b[K", text) }
}

// exitCode is 2 after a refusal, an unreadable input or an invalid value, 1
// after any other error, and otherwise 0.
func exitCode(diagnostics []*diag.Diagnostic) int {
	code := 0
	for _, d := range diagnostics {
		switch {
		case d.Severity != diag.Error:
		case diag.IsRefusal(d.Code), d.Code == model.FileRead, d.Code == model.InvalidArgs:
			return 2
		default:
			code = 1
		}
	}
	return code
}

// fields are the members of a command's JSON result.
type fields map[string]any

// finish prints a command's result and returns what its RunE should. With
// --json that is result, with "ok" and "diagnostics" added. Otherwise it is the
// diagnostics and, if none is an error, whatever text prints. A failure during
// which the supervisor refused something counts as that refusal.
func finish(cmd *cobra.Command, result fields, diagnostics []*diag.Diagnostic, text func()) error {
	code := exitCode(diagnostics)
	if veto := guard.Veto(0, sandbox.FirstError(diagnostics)); veto != nil {
		if wantsJSON(cmd) {
			return cmp.Or(printJSON(cmd, []*diag.Diagnostic{veto}), error(exitStatus(2)))
		}
		code = 2 // the supervisor has printed the refusal
	}
	if wantsJSON(cmd) {
		if result == nil {
			result = fields{}
		}
		result["ok"], result["diagnostics"] = code == 0, append([]*diag.Diagnostic{}, diagnostics...)
		if err := printJSON(cmd, result); err != nil {
			return err
		}
	} else {
		printDiagnostics(cmd, diagnostics)
		if code == 0 && text != nil {
			text()
		}
	}
	if code == 0 {
		return nil
	}
	return exitStatus(code)
}

// conclude prints the error that a command returned, and gives the exit status.
// A refusal's JSON is a bare array. An error that is neither a diagnostic nor
// about a file is taken for a mistake on the command line.
func conclude(cmd *cobra.Command, err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	d, ok := errors.AsType[*diag.Diagnostic](err)
	if _, aboutFile := errors.AsType[*fs.PathError](err); aboutFile {
		d = model.Diagnose(err)
	} else if !ok {
		d = usageError(cmd, err)
	}
	diagnostics := []*diag.Diagnostic{d}
	if diag.IsRefusal(d.Code) && wantsJSON(cmd) {
		_ = printJSON(cmd, diagnostics) // the status says it too
		return 2
	}
	status, _ := errors.AsType[exitStatus](finish(cmd, nil, diagnostics, nil))
	return max(1, int(status))
}
