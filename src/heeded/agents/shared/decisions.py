"""What a resolver decided about a file, measured and put as a load."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.shared.causes import exact_cause
from heeded.agents.shared.reasons import Skip
from heeded.model.record import Kind, Load, Passage, Ranges, Status
from heeded.system.disk import Disk
from heeded.system.paths import inside
from heeded.system.places import is_agents_own
from heeded.system.world import World
from heeded.text import lines as text_lines
from heeded.text.encodings import Damage, damage


class FileDecision(Struct):
    found_as: str
    kind: Kind
    status: Status = "unknown"
    reason: str | None = None
    via: str | None = None
    by: str | None = None
    detail: str | None = None
    trigger: str | None = None
    lines: Ranges | None = None
    fix: str | None = None
    is_quotable: bool = True


def load_of(world: World, key: str, decision: FileDecision, passages: list[Passage]) -> Load:
    in_file = not key.startswith("<")
    size, sha, crlf = world.disk.memo(_measures, tuple(passages)) if passages else (0, None, False)
    lines: Ranges = ()
    total = cut_line = None
    if in_file and decision.reason != "over_limit" and world.disk.problem(key) is None:
        total = world.disk.memo(_count_lines, key)
    if in_file and passages:
        lines = decision.lines if decision.lines is not None else _lines(world.disk, key, passages)
    if decision.status == "truncated":
        cut_line = lines[-1][1] + 1 if lines else 1
        # What a cut leaves is the file's own bytes, though decoding may have widened them.
        size = min(size, _bytes_before_cut(world.disk, key, passages[-1].text))
    reason = decision.reason
    garbled = _garbled(world.disk, key, decision, passages, lines, cut_line) if in_file else ()
    if garbled:
        # In UTF-16 the size and the cut are those of the wrong encoding, so the encoding is the one cause.
        is_wide = world.disk.memo(_damage, key).is_wide
        lines = () if is_wide else text_lines.to_ranges(text_lines.numbers(lines) - text_lines.numbers(garbled))
        if decision.status == "loaded" or (decision.status == "truncated" and is_wide):
            reason = garbling(world.disk, key)
    elif reason == "invalid_front_matter" and world.disk.memo(_damage, key).is_wide:
        reason, decision = "not_utf8", replace(decision, detail=None, fix=None)
    elif in_file and reason and decision.is_quotable:
        given = Skip(reason, None, decision.detail, decision.fix)
        exact = exact_cause(world, decision.found_as, decision.kind, given)
        decision = decision if exact is given else replace(decision, detail=exact.detail, fix=exact.fix)
    link = world.shown(decision.found_as) if in_file and decision.found_as != key else None
    return Load(
        sha=sha,
        crlf=crlf,
        path=world.shown(key),
        kind=decision.kind,
        status=decision.status,
        reason=reason,
        lines=lines,
        total_lines=total,
        bytes=size,
        via=world.shown(decision.via) if decision.via else link,
        scope=world.scope(key if inside(key, world.root) else decision.found_as),
        link=link,
        by=decision.by and world.shown(decision.by),
        detail=decision.detail,
        fix=decision.fix,
        trigger=decision.trigger and world.shown(decision.trigger),
        cut_line=cut_line,
        garbled=garbled,
    )


def garbling(disk: Disk, path: str) -> str:
    """Return the reason for a file's garbled lines."""
    return "stray_bytes" if disk.memo(_damage, path).is_stray else "encoding"


def _garbled(
    disk: Disk, path: str, decision: FileDecision, passages: list[Passage], sent: Ranges, cut_line: int | None
) -> Ranges:
    """Return the garbled lines among those sent, or all of them if the file is listed or can arrive later."""
    is_sent = decision.status in ("loaded", "truncated")
    is_waiting = decision.status in ("listed", "on_demand") and decision.kind not in ("document", "settings")
    if not (is_sent or is_waiting) or not (found := disk.memo(_damage, path)).lines:
        return ()
    if found.is_wide:
        # Some agents decode UTF-16 in some kinds of file.
        is_decoded = passages and not any("\0" in one.text or "\ufffd" in one.text for one in passages)
        return () if is_decoded else text_lines.to_ranges(found.lines)
    if is_waiting:
        return text_lines.to_ranges(found.lines)
    return text_lines.to_ranges(found.lines & (text_lines.numbers(sent) | {cut_line}))


def _damage(disk: Disk, path: str) -> Damage:
    text = disk.text_or_empty(path)
    if "\ufffd" not in text and "\0" not in text:
        return Damage()
    data = disk.head(path)
    # The start of a large file can end inside a character.
    return damage(data.rpartition(b"\n")[0] if disk.problem(path) else data)


def _lines(disk: Disk, key: str, passages: list[Passage]) -> Ranges:
    each = [disk.memo(_passage_lines, key, one.kind, one.name, one.text) for one in passages]
    return each[0] if len(each) == 1 else text_lines.to_ranges(set().union(*map(text_lines.numbers, each)))


def digest(passages: Iterable[Passage]) -> str:
    """Hash the texts in order. Neither where the checkout lies nor white space around a file's text counts."""
    texts = (passage.comparable.encode(errors="replace") for passage in passages if not is_agents_own(passage.path))
    return "sha256:" + hashlib.sha256(b"".join(b"%d\n%b" % (len(text), text) for text in texts)).hexdigest()


def _measures(_: Disk, passages: tuple[Passage, ...]) -> tuple[int, str, bool]:
    """Return the passages' size, the start of their hash, and whether they have CRLF."""
    text = "\n".join(passage.comparable for passage in passages)
    sha = hashlib.sha256(text.replace("\r\n", "\n").encode(errors="replace")).hexdigest()[:12]
    return sum(len(passage.sent.encode(errors="replace")) for passage in passages), sha, "\r\n" in text


def _count_lines(disk: Disk, path: str) -> int:
    return text_lines.count(disk.text(path))


def _passage_lines(disk: Disk, path: str, kind: Kind, name: str | None, text: str) -> Ranges:
    source = disk.text_or_empty(path)
    if name is not None:
        return text_lines.listed_lines(source, name, text)
    return text_lines.value_lines(source, text) if kind == "settings" else text_lines.sent_lines(source, text)


def _bytes_before_cut(disk: Disk, path: str, text: str) -> int:
    size = len(text.encode())
    if "\ufffd" not in text or not disk.is_file(path):
        return size
    data = disk.head(path, size)
    return bisect_right(range(1, len(data) + 1), len(text), key=lambda end: len(data[:end].decode(errors="replace")))
