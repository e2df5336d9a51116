"""What a scan should say of the cases that come from bug reports, and of their neighbours.

`reported.json` has for each case the file to name, words of the cause and of the fix, the `change` that the fix
amounts to, and what the real agent sent after it. A case that needs no finding has null.
"""

import json
from pathlib import Path

from msgspec.structs import replace

REPORTED = json.loads(Path(__file__).with_name("reported.json").read_text())


def key(case):
    return f"{case.agent}/{case.id}"


def fixed(case):
    expected = REPORTED[key(case)]
    change = expected["change"]
    files = {path: content for path, content in (case.files | change.get("files", {})).items() if content is not None}
    return replace(case, **{**change, "files": files}, seen=tuple(expected["seen"]), probe_only=False)
