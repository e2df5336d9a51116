"""A scripted session, in the format of Claude Code's logs."""

from collections.abc import Iterator

from heeded.agents.shared.logs import Row, SampleSession


def rows(script: SampleSession) -> Iterator[Row]:
    common = {"isSidechain": False, "cwd": script.cwd, "sessionId": script.id, "version": script.version}
    for number, row in enumerate(_rows(script)):
        yield {**common, "uuid": f"{script.id}-{number}", "timestamp": script.time, **row}


def _rows(script: SampleSession) -> Iterator[Row]:
    def said(role: str, block: Row) -> Row:
        return {"type": role, "message": {"role": role, "model": script.model, "content": [block]}}

    files = [{"path": path, "content": text} for path, text in script.instructions.items()]
    yield {"type": "attachment", "attachment": {"type": "instructions", "files": files}}
    for number, (kind, text, result) in enumerate(script.moves):
        if kind in ("user", "reply"):
            yield said("user" if kind == "user" else "assistant", {"type": "text", "text": text})
            continue
        is_shell, identity = kind == "shell", f"call-{number}"
        given = {"command": text} if is_shell else {"file_path": text, "content": result}
        yield said(
            "assistant", {"type": "tool_use", "id": identity, "name": "Bash" if is_shell else "Write", "input": given}
        )
        yield said("user", {"type": "tool_result", "tool_use_id": identity, "content": result if is_shell else "Done"})
