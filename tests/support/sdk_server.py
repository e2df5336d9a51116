"""An MCP server from the official SDK, with instructions and two tools."""

from mcp.server import MCPServer

server = MCPServer("not-its-configured-name", instructions='Search first: "café".\n\n## Usage\nClose what you fix.')


@server.tool()
def find_ticket(query: str, limit: int = 5) -> str:
    """Search the tracker."""
    return f"No {query} among the first {limit}."


@server.tool()
def close_ticket(number: int) -> str:
    """Close a ticket."""
    return f"Closed {number}."


server.run()
