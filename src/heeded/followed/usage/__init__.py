"""Each skill, command, subagent and MCP server: what it costs in every session, against its use."""
