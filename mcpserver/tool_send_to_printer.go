package mcpserver

func init() {
	tools = append(tools, &tool{name: "send_to_printer", description: "Upload G-code to a network printer.", schema: &schema{Type: "object"}})
}
