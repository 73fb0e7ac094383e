// Package manual writes a program's man pages and shell completions. It is
// linked only under the build tag "manual", so never into what is shipped.
package manual

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// Command returns a hidden subcommand that documents the tree that it is added to.
func Command() *cobra.Command {
	return &cobra.Command{
		Use: "manual SHARE_DIR", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return write(cmd.Root(), args[0]) },
	}
}

func write(root *cobra.Command, share string) error {
	name, pages := root.Name(), filepath.Join(share, "man/man1")
	for file, generate := range map[string]func(string) error{
		"bash-completion/completions/" + name:         func(file string) error { return root.GenBashCompletionFileV2(file, true) },
		"zsh/site-functions/_" + name:                 root.GenZshCompletionFile,
		"fish/vendor_completions.d/" + name + ".fish": func(file string) error { return root.GenFishCompletionFile(file, true) },
	} {
		file = filepath.Join(share, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), generate(file)); err != nil {
			return err
		}
	}
	prepare(root)
	header := &doc.GenManHeader{Section: "1", Source: name + " " + root.Version, Manual: "User Commands"}
	return errors.Join(os.MkdirAll(pages, 0o755), doc.GenManTree(root, header, pages))
}

// literal keeps help text from being read as Markdown, which would drop "<file>".
var literal = strings.NewReplacer("<", `\<`, ">", `\>`, "*", `\*`, "_", `\_`).Replace

// prepareFlag shows a flag as --help does. The generator would print a zero as its value, as in --landlock-abi=0.
func prepareFlag(flag *pflag.Flag) {
	value, usage := pflag.UnquoteUsage(flag)
	if !slices.Contains([]string{"", "0", "0s", "[]", "false"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	if flag.Usage = literal(usage); value != "" {
		flag.DefValue = literal(value)
	}
}

func prepare(cmd *cobra.Command) {
	cmd.DisableAutoGenTag = true
	cmd.Use, cmd.Short = literal(cmd.Use), literal(cmd.Short)
	paragraphs := strings.Split(cmd.Long, "\n\n")
	for i, text := range paragraphs {
		if paragraphs[i] = literal(text); strings.Contains("\n"+text, "\n  ") {
			paragraphs[i] = "```\n" + text + "\n```" // it is laid out by hand
		}
	}
	cmd.Long = strings.Join(paragraphs, "\n\n")
	cmd.LocalFlags().VisitAll(prepareFlag)
	for _, child := range cmd.Commands() {
		prepare(child)
	}
}
