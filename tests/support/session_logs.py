"""Small logs in Claude Code's format, for cases that need no real agent."""

import json
from itertools import count

_ids = count()


def user(text):
    return [{"type": "user", "message": {"role": "user", "content": text}}]


def reply(text="Done."):
    return [{"type": "assistant", "message": {"model": "m-1", "content": [{"type": "text", "text": text}]}}]


def call(tool, given, result="", error=False):
    identity = f"call-{next(_ids)}"
    use = {"type": "tool_use", "id": identity, "name": tool, "input": given}
    answer = {"type": "tool_result", "tool_use_id": identity, "content": result, "is_error": error}
    return [{"type": "assistant", "message": {"content": [use]}}, {"type": "user", "message": {"content": [answer]}}]


def shell(command, output="", code=0):
    return call("Bash", {"command": command}, f"Exit code {code}\n{output}" if code else output, bool(code))


def edit(path, new="x = 1", old=""):
    return call("Edit", {"file_path": path, "old_string": old, "new_string": new})


def loaded(tree, files):
    """The instructions that the agent logs at start-up, by their paths from the repository."""
    entries = [{"path": str(tree.repo / path), "content": text} for path, text in files.items()]
    return [{"type": "attachment", "attachment": {"type": "instructions", "files": entries}}]


def subagent(*steps):
    return [row | {"isSidechain": True, "agentId": "a1"} for step in steps for row in step]


COMPACTION = [{"type": "system", "subtype": "compact_boundary"}]


def write_log(tree, *steps, day="2099-01-01", name=None, **fields):
    """Puts the log where the agent would, and returns its path."""
    name = name or f"s{next(_ids)}"
    folder = tree.home / ".claude/projects" / "".join(c if c.isalnum() else "-" for c in str(tree.repo))
    common = {"isSidechain": False, "cwd": str(tree.repo), "sessionId": name, "version": "2.1.358", "gitBranch": "main"}
    rows = [row for step in steps for row in step]
    lines = (
        json.dumps(common | {"uuid": f"{name}-{n}", "timestamp": f"{day}T10:{n // 60:02}:{n % 60:02}Z"} | fields | row)
        for n, row in enumerate(rows)
    )
    path = folder / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path
