"""Telling a summary of counts from a session's log."""

from heeded.text.lines import BOM

SUMMARY_FORMAT = "heeded-summary"
_HEAD_BYTES = 200


def is_summary(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            # PowerShell saves as UTF-16.
            head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode(errors="ignore")
    except OSError:
        return False
    return "".join(head.removeprefix(BOM).split()).startswith(f'{{"format":"{SUMMARY_FORMAT}"')
