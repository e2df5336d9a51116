"""An MCP server with one tool, whose description names it: `tiny_server.py NAME`. It starts in milliseconds."""

import json
import sys

TOOL = {"name": "look_up", "description": f"SERVER<{sys.argv[1]}>", "inputSchema": {"type": "object", "properties": {}}}

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    results = {
        "initialize": {
            "protocolVersion": (request.get("params") or {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": sys.argv[1], "version": "1"},
        },
        "tools/list": {"tools": [TOOL]},
        "tools/call": {"content": [{"type": "text", "text": "found"}]},
    }
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    answer = {"result": results[request["method"]]} if request["method"] in results else unknown
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
