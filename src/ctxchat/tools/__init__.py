"""Tools on MCP servers. `toolbox` has them all, and only `connection` imports the `mcp` package."""
