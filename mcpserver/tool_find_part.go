package mcpserver

import "ksupervise/internal/cad/catalog"

func init() {
	define(tool{name: "find_part", readOnly: true, description: "Search the bundled catalog of standard parts: ISO screws, nuts and washers, and common bearings. " +
		"Each record has nominal dimensions, and an id for fetch_part."}, findPart)
}

// search are the arguments of both tools of the catalog.
type search struct {
	Query    string `json:"query" help:"Words that must all describe the part, such as 'M3 x 10 socket screw'."`
	Category string `json:"category"`
	Family   string `json:"family"`
	Standard string `json:"standard" help:"Such as ISO 4762."`
	BaseURL  string `json:"partsBaseUrl" help:"Not in this build, which has no remote catalog."`
	Alias    string `json:"parts_base_url" help:"The same as partsBaseUrl."`
}

func (s search) remote() bool { return s.BaseURL != "" || s.Alias != "" }

func (s search) query() catalog.Query {
	return catalog.Query{Text: s.Query, Category: s.Category, Family: s.Family, Standard: s.Standard}
}

type findArgs struct {
	search
	Tag    string `json:"tag"`
	Limit  int    `json:"limit" min:"1" help:"Default 20."`
	Source string `json:"source" enum:"local auto" help:"Both mean the bundled catalog."`
}

func findPart(c *call, args findArgs) error {
	if args.remote() {
		return noNetwork("find_part")
	}
	query := args.query()
	query.Tag, query.Limit = args.Tag, args.Limit
	results, total := catalog.Search(query)
	c.result = fields{"results": list(results), "totalMatches": total, "source": "local", "remoteEnabled": false}
	return nil
}
