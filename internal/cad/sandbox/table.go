package sandbox

// Kind says what an argument holds.
type Kind int

// The kinds of argument. The zero Kind is an argument that nobody has classified.
const (
	Text        Kind = iota + 1 // neither a path nor a URL
	Read                        // a path that is read
	Write                       // a path that is written
	URL                         // always refused
	PresetOrURL                 // refused if it is a URL
	ReadOrData                  // a path that is read, or a data: URL
	LoopbackURL                 // refused unless it is on this machine, and the policy allows that
)

// Kinds maps the names of arguments to what they hold. A command's are "<name>"
// for a positional one and "--name" for a flag; a tool's nested ones are joined with dots.
type Kinds map[string]Kind

// A Rule classifies one command or tool.
type Rule struct {
	Args Kinds
	// Refused, if set, says why the whole command or tool is refused.
	Refused string
	// Offline says what to do instead of giving a URL, or instead of all of it.
	Offline string
}

const (
	usePresets = "Use the bundled player and a preset: studio, softbox, neutral, outdoor or warehouse."
	useCatalog = "Use the bundled catalog, or lib.fromSTEP('vendor/part.step') with a file in the workspace."
	useExport  = "Export the model into the workspace, and send it to the printer from outside the sandbox."
	toPrinter  = "it uploads to a network printer"
	useViewer  = "Leave out studio_url to use this server's own viewer. A Studio on this machine needs KERNELCAD_SANDBOX_ALLOW_LOOPBACK=1 when the server starts."
	forcedOff  = "telemetry is forced off"
	staysOff   = "There is nothing to do: no usage data is collected or sent."
)

// Commands has a rule for each command, by its words after "kernelcad". A row
// whose name ends in a flag holds when that flag is set.
var Commands = map[string]Rule{
	"evaluate":     {Args: Kinds{"<file>": Read}},
	"export":       {Args: Kinds{"<format>": Text, "--options": Text, "<file>": Read, "--out": Write}},
	"import-step":  {Args: Kinds{"<in>": Read, "--out": Write}},
	"inspect step": {Args: Kinds{"<file>": Read}},
	"parts":        {Args: Kinds{"<file>": Read}},
	"cfd run": {Args: Kinds{"<file>": Read, "--out": Write, "--flow": Text, "--fluid": Text, "--fluid-volume": Text,
		"--inlet": Text, "--outlet": Text, "--direction": Text, "--mesh-size": Text, "--turbulence": Text}},
	"cfd status": {Args: Kinds{"--out": Read}},
	"dfm":        {Args: Kinds{"<file>": Read}},
	"fea":        {Args: Kinds{"<file>": Read, "--out": Write}},

	"collab check": {Args: Kinds{"--file": Read, "--base": Text, "--head": Text, "--yours": Read, "--out": Write}},

	"render":         {Args: Kinds{"<file>": Read, "--out": Write, "--base-url": URL, "--environment": PresetOrURL}, Offline: usePresets},
	"render inspect": {Args: Kinds{"<file>": Read, "<outDir>": Write, "--base-url": URL, "--environment": PresetOrURL}, Offline: usePresets},
	"animate":        {Args: Kinds{"<file>": Read, "<out>": Write, "--frames": Write, "--base-url": URL, "--environment": PresetOrURL}, Offline: usePresets},

	"doctor":            {},
	"mcp":               {},
	"print printers":    {},
	"sandbox check":     {Args: Kinds{"<path>": Text}}, // the command asks for the decision itself
	"sandbox status":    {},
	"telemetry disable": {},
	"telemetry status":  {},

	"mcp --cloud":      {Refused: "it sends every call to the hosted API", Offline: "Leave out --cloud to run the local server."},
	"print send":       {Args: Kinds{"<gcode>": Read}, Refused: toPrinter, Offline: useExport},
	"stats":            {Refused: "it queries the hosted telemetry API", Offline: "For what runs on this machine have done, use ksupervise audit summary."},
	"telemetry enable": {Refused: forcedOff, Offline: staysOff},
	"telemetry reset":  {Refused: forcedOff, Offline: staysOff},
	"install": {
		Refused: "it writes an MCP client's configuration in your home directory",
		Offline: "Run it outside sandbox mode, and name the server's workspace with --server-workspace DIR.",
	},
}

// Tools has a rule for each MCP tool.
var Tools = map[string]Rule{
	"evaluate_script": {Args: Kinds{"file": Read}},
	"export":          {Args: Kinds{"file": Read, "output_path": Write, "output_dir": Write, "options": Text}},
	"inspect":         {Args: Kinds{"file": Read}},
	"dfm_check":       {Args: Kinds{"file": Read}},
	"run_fea":         {Args: Kinds{"file": Read, "output_dir": Write}},
	"diff_geometry":   {Args: Kinds{"baseFile": Read, "file": Read, "out_dir": Write}},
	"mesh_boolean":    {Args: Kinds{"a.file": Read, "b.file": Read, "output_path": Write}},
	"cfd_summary":     {Args: Kinds{"output_dir": Read}},
	"run_cfd":         {Args: Kinds{"file": Read, "output_dir": Write, "fluid": Text, "inlet": Text, "outlet": Text, "direction": Text, "mesh_size": Text}},
	"import_step": {
		Args:    Kinds{"url": URL, "upload.download_url": URL, "upload.file_id": Text, "file_name": Text, "output_dir": Write},
		Offline: "Pass the file as content_base64, or put it in the workspace and use lib.fromSTEP or kernelcad import-step.",
	},
	"render_preview":    {Args: Kinds{"file": Read, "out_dir": Write, "base_url": URL, "environment": PresetOrURL}, Offline: usePresets},
	"capture_animation": {Args: Kinds{"file": Read, "output_path": Write, "frames_dir": Write, "environment": PresetOrURL}, Offline: usePresets},
	"find_part":         {Args: Kinds{"partsBaseUrl": URL, "parts_base_url": URL}, Offline: useCatalog},
	"fetch_part":        {Args: Kinds{"partsBaseUrl": URL, "parts_base_url": URL, "model.url": URL}, Offline: useCatalog},
	"trace_from_image": {
		Args:    Kinds{"imageUrl": ReadOrData, "ledgerPath": Write, "hint": Text, "features.label": Text, "features.region": Text, "priors.id": Text, "priors.statement": Text, "priors.value": Text},
		Offline: "Give the path of a picture in the workspace, or a data: URL.",
	},
	"resolve_assumptions": {Args: Kinds{"ledgerPath": Write, "resolutions.id": Text, "resolutions.value": Text}},
	"design_loop": {Args: Kinds{
		"attempts.file": Read, "attempts.visualReview.screenshotPath": Read, "attempts.visualReview.checks.screenshotPath": Read, "outputRecordPath": Write,
		"goal": Text, "allowReviewWarnings": Text, "attempts.id": Text, "attempts.title": Text, "attempts.code": Text, "attempts.params": Text,
		"attempts.visualReview.findings": Text, "attempts.visualReview.checks.code": Text, "attempts.visualReview.checks.finding": Text,
	}},
	"get_selection":   {Args: Kinds{"studio_url": LoopbackURL, "session": Text}, Offline: useViewer},
	"set_selection":   {Args: Kinds{"studio_url": LoopbackURL, "session": Text, "selection.featureId": Text, "selections.featureId": Text}, Offline: useViewer},
	"ray_pick":        {Args: Kinds{"file": Read, "studio_url": LoopbackURL, "session": Text}, Offline: useViewer},
	"read_reference":  {Args: Kinds{"page": Text, "section": Text}},
	"send_to_printer": {Args: Kinds{"gcode_path": Read}, Refused: toPrinter, Offline: useExport},
}
