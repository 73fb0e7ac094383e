package mcpserver

import (
	"time"

	"ksupervise/internal/cad/printer"
)

func init() {
	define(tool{name: "send_to_printer", description: "Upload G-code to a network printer through OctoPrint or Moonraker. " +
		"The print starts at once unless start_print is false. bambu-lan is not built."}, sendToPrinter)
}

type printerArgs struct {
	GCodePath  string `json:"gcode_path" need:"yes" help:"A file that export has written with the format gcode."`
	Protocol   string `json:"protocol" need:"yes" enum:"octoprint moonraker bambu-lan"`
	Host       string `json:"host" need:"yes" help:"The printer's name, address or URL."`
	Port       int    `json:"port" min:"1" max:"65535" help:"Default: 80 for OctoPrint, 7125 for Moonraker."`
	APIKey     string `json:"api_key" help:"Default: the server's KERNELCAD_PRINTER_API_KEY."`
	Filename   string `json:"filename" help:"The name on the printer. Default kernelcad.gcode."`
	Printer    string `json:"printer" help:"Send nothing unless the G-code fits the printer of this name."`
	StartPrint *bool  `json:"start_print" help:"Default true."`
	DryRun     bool   `json:"dry_run" help:"Only check the file, and that the printer could start it."`
	TimeoutMs  int    `json:"timeout_ms" min:"1" max:"86400000" help:"Default 60000, or 10000 for a dry run."`
	AccessCode string `json:"access_code" help:"For bambu-lan."`
	Serial     string `json:"serial" help:"For bambu-lan."`
	Model3MF   string `json:"model_3mf_path" help:"For bambu-lan."`
}

func sendToPrinter(c *call, args printerArgs) error {
	c.progress.stage("Sending to the printer")
	receipt, err := printer.Send(c.ctx, printer.Request{
		Path: args.GCodePath, Protocol: args.Protocol, Host: args.Host, Port: args.Port, APIKey: args.APIKey, Filename: args.Filename, Printer: args.Printer,
		NoStart: args.StartPrint != nil && !*args.StartPrint, DryRun: args.DryRun, Limit: time.Duration(args.TimeoutMs) * time.Millisecond,
		ForBambu: args.AccessCode+args.Serial+args.Model3MF != "",
	})
	if c.result["dry_run"] = args.DryRun; err == nil {
		c.result["message"] = receipt.Message
	}
	if receipt.UploadedPath != "" {
		c.result["uploaded_path"] = receipt.UploadedPath
	}
	return err
}
