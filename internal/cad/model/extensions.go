package model

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ksupervise/diag"
)

const otherExtension = "export.extension-mismatch"

var scriptExtensions = []string{"ts", "mts", "cts", "tsx", "js", "mjs", "cjs", "jsx", "kcad"}

func extension(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

// FormatOf returns the one of Formats that a file's extension names, or "".
func FormatOf(path string) string {
	switch named := extension(path); {
	case named == "stp":
		return "step"
	case slices.Contains(Formats, named):
		return named
	}
	return ""
}

// CheckOutput returns an error if geometry written to path could replace a script.
func CheckOutput(path string) error {
	if slices.Contains(scriptExtensions, extension(path)) {
		return diag.New(InvalidArgs, fmt.Sprintf("The output %s is named like a script, so nothing was written.", path), "Give it the extension of its format.")
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && slices.Contains(scriptExtensions, extension(target)) {
		return diag.New(InvalidArgs, fmt.Sprintf("The output %s is a link to the script %s, so nothing was written.", path, target), "Choose another name.")
	}
	return nil
}

// Warnings has one entry if the file that Export writes is named like another format.
func (o ExportOptions) Warnings() []*diag.Diagnostic {
	named := FormatOf(o.Path)
	if named == "" || named == o.Format {
		return nil
	}
	d := diag.New(otherExtension, fmt.Sprintf("%s holds %s, but is named like %s.", o.Path, strings.ToUpper(o.Format), strings.ToUpper(named)),
		fmt.Sprintf("Give it the extension .%s, or export the format %s.", o.Format, named))
	d.Severity = diag.Warn
	return []*diag.Diagnostic{d}
}

// explainNoScript gives a hint to the failure of a geometry file that was run as a script.
func explainNoScript(file string, failure *diag.Diagnostic) {
	format := FormatOf(file)
	if format == "" || failure.Hint != "" {
		return
	}
	failure.Hint = "A .kcad.ts script is wanted here, not a geometry file."
	if format == "step" || format == "stl" {
		failure.Hint += fmt.Sprintf(" A script beside it can load it: return await lib.from%s(%q);", strings.ToUpper(format), filepath.Base(file))
	}
}
