package script

import (
	"regexp"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"github.com/evanw/esbuild/pkg/api"
	"github.com/go-sourcemap/sourcemap"

	"ksupervise/diag"
)

const (
	syntaxError = "script.syntax-error"
	noModules   = "The API is a set of globals, so remove the line."
	// prologue has a line of its own, so that columns stay and every line moves down by one.
	prologue, epilogue = "(async () => {\n", "\n})()"
)

var (
	exportList    = regexp.MustCompile(`(?m)^[ \t]*export\s*(type\s*)?\{[^}]*\}[ \t]*;?`)
	exportDefault = regexp.MustCompile(`(?m)(^|;)([ \t]*)export default\b`)
	exportWord    = regexp.MustCompile(`(?m)(^|;)([ \t]*)export([ \t]+(const|let|var|function|async|class|type|interface|enum|abstract)\b)`)
	importLine    = regexp.MustCompile(`^\s*import\b`)
	notNewline    = regexp.MustCompile(`[^\n]`)
)

// compile turns TypeScript into a program whose value is the promise of the
// script's result. name is what stack traces call it; file is for diagnostics.
func compile(name, file, code string) (*goja.Program, *sourcemap.Consumer, *diag.Diagnostic) {
	code = strings.TrimPrefix(code, "\uFEFF")
	if strings.HasPrefix(code, "#!") {
		code = "//" + code[2:]
	}
	code = exportList.ReplaceAllStringFunc(code, func(list string) string { return notNewline.ReplaceAllString(list, " ") })
	code = exportWord.ReplaceAllString(exportDefault.ReplaceAllString(code, "$1${2}return        "), "$1$2      $3")
	out := api.Transform(prologue+code+epilogue, api.TransformOptions{
		Loader: api.LoaderTS, Target: api.ES2020, Sourcemap: api.SourceMapExternal, SourcesContent: api.SourcesContentExclude,
		Supported:     map[string]bool{"async-generator": false, "for-await": false},
		LegalComments: api.LegalCommentsNone, LogLevel: api.LogLevelSilent,
	})
	if len(out.Errors) > 0 {
		first := out.Errors[0]
		d := diag.New(syntaxError, first.Text+".", "")
		if at := first.Location; at != nil {
			if importLine.MatchString(at.LineText) {
				d = diag.New(InvalidArgs, "A script cannot import modules.", noModules)
			}
			d.ScriptLocation = &diag.Location{File: file, Line: at.Line - 1, Column: at.Column + 1}
			if last := strings.Count(strings.TrimRight(code, "\r\n"), "\n") + 1; at.Line-1 > last {
				d.Message, d.ScriptLocation = "The script ends too early, or its brackets do not match.", &diag.Location{File: file, Line: last, Column: 1}
			}
		}
		return nil, nil, d
	}
	lines, err := sourcemap.Parse("", out.Map)
	if err != nil {
		lines = nil // a script without code has no mappings
	}
	// goja would read any file that a comment names as the source map.
	tree, err := goja.Parse(name, string(out.Code), parser.WithDisableSourceMaps)
	if err != nil {
		return nil, nil, diag.New(syntaxError, err.Error(), "")
	}
	program, err := goja.CompileAST(tree, true)
	if err != nil {
		return nil, nil, diag.New(syntaxError, err.Error(), "")
	}
	return program, lines, nil
}
