"""What misroute knows of each host: a program, such as Codex, that uses MCP servers and skills."""
