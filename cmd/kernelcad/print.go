package main

import (
	"errors"

	"github.com/spf13/cobra"

	"ksupervise/internal/cad/printer"
)

func init() {
	commands = append(commands, func() *cobra.Command {
		return group("print", "Send G-code to a printer", newPrintSend(), newPrintPrinters())
	})
}

func newPrintSend() *cobra.Command {
	var request printer.Request
	cmd := &cobra.Command{
		Use:     "send <gcode>",
		Short:   "Upload G-code to OctoPrint or Moonraker, and start the print",
		Example: "  " + printer.KeySetting + "=… kernelcad print send plate.gcode --protocol octoprint --host octopi.local",
		Args:    asInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.Protocol == "" || request.Host == "" {
				return errors.New("--protocol and --host are required")
			}
			if err := rejectZero(cmd, "port", "timeout"); err != nil {
				return err
			}
			request.Path = args[0]
			request.ForBambu = cmd.Flag("access-code").Changed || cmd.Flag("serial").Changed || cmd.Flag("model-3mf").Changed
			receipt, err := printer.Send(cmd.Context(), request)
			diagnostics := withError(nil, err)
			result := fields{"exitCode": exitCode(diagnostics), "dryRun": request.DryRun, "message": receipt.Message}
			if err != nil {
				result["message"] = diagnostics[0].Message
			}
			if receipt.UploadedPath != "" {
				result["uploadedPath"] = receipt.UploadedPath
			}
			return finish(cmd, result, diagnostics, func() { printLine(cmd, "%s", receipt.Message) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Protocol, "protocol", "", "the print server's `kind`: octoprint or moonraker (bambu-lan is not built)")
	flags.StringVar(&request.Host, "host", "", "its `name`, address or URL")
	flags.IntVar(&request.Port, "port", 0, "its `port` (default: 80 for OctoPrint, 7125 for Moonraker)")
	flags.StringVar(&request.APIKey, "api-key", "", "its `key`; other users can see a flag, so prefer "+printer.KeySetting)
	flags.StringVar(&request.Filename, "filename", "", "the file's `name` on the printer (default kernelcad.gcode)")
	flags.StringVar(&request.Printer, "printer", "", "send nothing unless the G-code fits the printer of this `name`")
	flags.BoolVar(&request.NoStart, "no-start-print", false, "only upload")
	flags.BoolVar(&request.DryRun, "dry-run", false, "only check the file, and that the printer could start it")
	flags.DurationVar(&request.Limit, "timeout", 0, "give up after this `time` (default: 1m, or 10s for a dry run)")
	for _, name := range []string{"access-code", "serial", "model-3mf"} {
		flags.String(name, "", "for bambu-lan, which is not built")
	}
	addJSONFlag(cmd)
	return cmd
}

func newPrintPrinters() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "printers",
		Short: "List the printers that export gcode and dfmSpec know",
		Args:  asInUsage,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return finish(cmd, fields{"printers": printer.Profiles, "default": printer.Default}, nil, func() {
				for _, p := range printer.Profiles {
					printLine(cmd, "%-17s %g × %g × %g mm  %s", p.Name, p.Bed[0], p.Bed[1], p.Bed[2], p.Label)
				}
			})
		},
	}
	addJSONFlag(cmd)
	return cmd
}
