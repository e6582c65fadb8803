"""Files, Python, MCP servers and frameworks give tools."""
