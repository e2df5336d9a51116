"""A scripted session, in the format of Codex's rollout files."""

import json
from collections.abc import Iterator

from heeded.agents.shared.logs import Row, SampleSession


def rows(script: SampleSession) -> Iterator[Row]:
    meta = {"id": script.id, "cwd": script.cwd, "cli_version": script.version, "timestamp": script.time}
    records = [("session_meta", meta), ("turn_context", {"model": script.model})]
    for kind, payload in (*records, *(("response_item", item) for item in _items(script))):
        yield {"timestamp": script.time, "type": kind, "payload": payload}


def _items(script: SampleSession) -> Iterator[Row]:
    def said(role: str, text: str) -> Row:
        return {"type": "message", "role": role, "content": [{"text": text}]}

    yield said("user", "\n\n".join([f"# AGENTS.md instructions for {script.cwd}", *script.instructions.values()]))
    for number, (kind, text, result) in enumerate(script.moves):
        if kind in ("user", "reply"):
            yield said("user" if kind == "user" else "assistant", text)
            continue
        patch = f"*** Begin Patch\n*** Update File: {text}\n+{result}\n*** End Patch"
        name, given = ("exec_command", {"cmd": text}) if kind == "shell" else ("apply_patch", {"input": patch})
        output = f"Process exited with code 0\nOutput:\n{result if kind == 'shell' else 'Done'}"
        yield {"type": "function_call", "call_id": f"call-{number}", "name": name, "arguments": json.dumps(given)}
        yield {"type": "function_call_output", "call_id": f"call-{number}", "output": output}
